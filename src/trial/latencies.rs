//! Quantiles of latency in bounded memory.

use hdrhistogram::Histogram;

use crate::units::Nanos;

/// Up to this many values are kept exactly. A histogram is too heavy to make for a small trial.
const EXACT_UP_TO: usize = 16_384;

#[derive(Default)]
pub(crate) struct Latencies {
    recent: Vec<u64>,
    folded: Option<Histogram<u64>>,
    greatest: u64,
}

impl Latencies {
    pub fn with_room_for(calls: f64) -> Self {
        Self {
            recent: Vec::with_capacity((calls as usize).min(EXACT_UP_TO)),
            ..Self::default()
        }
    }

    #[inline]
    pub fn record(&mut self, latency: Nanos) {
        if self.recent.len() == EXACT_UP_TO {
            self.fold();
        }
        self.recent.push(latency.0);
    }

    #[cold]
    fn fold(&mut self) {
        let histogram = self
            .folded
            .get_or_insert_with(|| Histogram::new(3).expect("three digits are supported"));
        for latency in self.recent.drain(..) {
            self.greatest = self.greatest.max(latency);
            histogram
                .record(latency)
                .expect("the histogram grows to fit");
        }
    }

    /// By nearest rank; `None` if there are no values.
    pub fn quantile(&mut self, share: f64) -> Option<Nanos> {
        if self.folded.is_some() {
            self.fold();
        }
        if let Some(histogram) = &self.folded {
            // The middle of the bin, but zero stays zero and nothing passes the true maximum.
            let value = histogram.median_equivalent(histogram.value_at_quantile(share));
            return Some(Nanos(value.min(self.greatest)));
        }
        let count = self.recent.len();
        let rank = ((share * count as f64 - 1e-9).ceil() as usize).max(1);
        // In a herd, latencies come in order.
        let latency = if self.recent.is_sorted() {
            *self.recent.get(rank - 1)?
        } else {
            *self.recent.select_nth_unstable(rank - 1).1
        };
        Some(Nanos(latency))
    }
}
