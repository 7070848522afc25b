//! A service's peak amplification: the most attempts that it gets for each call made to it.

use crate::units::Nanos;

/// With fewer calls than this, a few unlucky ones would set the peak.
const FEWEST_CALLS: u64 = 100;
/// This bounds the memory, whatever the length of a health window.
const MOST_WINDOWS: u64 = 100_000;

/// The calls that begin in one window, and all their attempts.
#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub calls: u64,
    pub attempts: u64,
}

pub(crate) struct Amplification {
    length: Nanos,
    duration: Nanos,
    windows: Vec<Window>,
}

impl Amplification {
    pub fn new(length: Nanos, duration: Nanos) -> Self {
        Self {
            length: length.max(Nanos(duration.0 / MOST_WINDOWS)),
            duration,
            windows: Vec::new(),
        }
    }

    /// The window of a call that `began` then; `None` once the traffic has stopped.
    #[inline]
    pub fn window_of(&mut self, began: Nanos) -> Option<&mut Window> {
        if began >= self.duration {
            return None;
        }
        // Most calls are in the newest window, which saves a division.
        let newest = self.windows.len().saturating_sub(1);
        let is_in_newest = began.0.wrapping_sub(self.length.0 * newest as u64) < self.length.0;
        let index = if is_in_newest {
            newest
        } else {
            (began.0 / self.length.0) as usize
        };
        if index >= self.windows.len() {
            self.windows.resize(index + 1, Window::default());
        }
        self.windows.get_mut(index)
    }

    /// Over each shortest run of windows that has enough calls, or else over all. NaN if there was no call.
    pub fn peak(&self) -> f64 {
        let ratio = |run: Window| run.attempts as f64 / run.calls as f64;
        let mut peak = f64::NAN;
        let mut run = Window::default();
        let mut first = 0;
        for last in &self.windows {
            run.calls += last.calls;
            run.attempts += last.attempts;
            while run.calls - self.windows[first].calls >= FEWEST_CALLS {
                run.calls -= self.windows[first].calls;
                run.attempts -= self.windows[first].attempts;
                first += 1;
            }
            if run.calls >= FEWEST_CALLS {
                peak = peak.max(ratio(run));
            }
        }
        if peak.is_nan() { ratio(run) } else { peak }
    }
}
