//! When health comes back after a fault, and stays back.

use crate::units::Nanos;

/// A shortfall of this many standard deviations is no longer chance.
const DEVIATIONS: f64 = 4.0;

/// How the service behaved before the fault, which says how far its health moves by chance.
#[derive(Clone, Copy)]
pub(super) struct Baseline {
    /// Successes for each call that starts.
    pub health: f64,
    /// The calls from which that was measured.
    pub calls: f64,
    /// The mean number of calls that were open.
    pub open_calls: f64,
}

impl Baseline {
    /// The variance of the successes in a stretch in which this many `calls` start.
    fn variance(self, calls: f64) -> f64 {
        // A few calls that all succeeded do not show that none fails, so Laplace's rule adds one of each kind.
        let chance = (self.health.min(1.0) * self.calls + 1.0) / (self.calls + 2.0);
        let of_one_call = chance * (1.0 - chance);
        // A call that is open at either end of the stretch has its start or its success outside it. The number
        // of open calls has a variance of about its mean, or up to its square if they queue. But a queue
        // cannot grow by more than the calls that arrive.
        let in_a_queue = (self.open_calls * self.open_calls).min(calls);
        let of_both_ends = 2.0 * self.open_calls.max(in_a_queue);
        // With no calls before the fault, the baseline is full health by definition.
        if self.calls == 0.0 {
            return of_both_ends;
        }
        let of_the_baseline_itself = of_one_call * calls * calls / self.calls;
        of_both_ends + of_one_call * calls + of_the_baseline_itself
    }
}

/// Follows the windows after a fault, in order.
///
/// One window under the threshold may be chance, and a long run has many windows. So it adds up how far the
/// successes fall short since they last kept up, as a CUSUM chart does, and calls it a relapse only when chance
/// cannot explain that sum.
#[derive(Default)]
pub(super) struct RecoveryWatch {
    /// The start of the first healthy window that no relapse has followed.
    pub healthy_since: Option<Nanos>,
    shortfall: f64,
    /// Those that have started while there has been a shortfall.
    calls: f64,
}

impl RecoveryWatch {
    /// For a window in which this many `calls` start, and their successes miss the threshold by `shortfall`.
    pub fn watch_for_relapse(&mut self, calls: f64, shortfall: f64, baseline: Baseline) {
        self.shortfall += shortfall;
        self.calls += calls;
        if self.shortfall <= 0.0 {
            (self.shortfall, self.calls) = (0.0, 0.0);
        } else if self.shortfall > DEVIATIONS * (1.0 + baseline.variance(self.calls)).sqrt() {
            *self = Self::default();
        }
    }
}
