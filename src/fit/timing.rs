//! How long the logged answers took.

use crate::protocol::Status;
use serde::Serialize;

use super::attempts::{FittedAttempts, LoggedAnswer};
use super::initial_guess::quantile;

/// In seconds. A rejection does no work, so its time is taken for the round trip.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FittedTiming {
    /// The median time of a rejection.
    pub round_trip: f64,
    /// The median time of a success, less the round trip.
    pub service_median: f64,
    /// The 95% interval of that median.
    pub service_median_range: [f64; 2],
    /// The 99th percentile, less the round trip.
    pub service_p99: f64,
}

impl FittedTiming {
    /// `None` if the log does not say.
    pub(super) fn of(attempts: &FittedAttempts) -> Option<Self> {
        let mut of_rejections = Vec::new();
        let mut of_successes = Vec::new();
        for attempt in attempts.iter() {
            match attempt.answer {
                LoggedAnswer::Rejected => of_rejections.push(attempt.entry.elapsed.as_secs()),
                LoggedAnswer::Admitted if attempt.entry.status == Status::OK => {
                    of_successes.push(attempt.entry.elapsed.as_secs())
                }
                _ => {}
            }
        }
        let median = quantile(&mut of_successes, 0.5)
            .filter(|_| of_successes.iter().any(|time| *time > 0.0))?;
        let round_trip = quantile(&mut of_rejections, 0.5).unwrap_or(0.0).min(median);
        // The median's rank is binomial, with a standard deviation of √n / 2.
        let margin = (0.98 / (of_successes.len() as f64).sqrt()).min(0.5);
        let mut service =
            |share: f64| (quantile(&mut of_successes, share).unwrap_or(0.0) - round_trip).max(0.0);
        Some(Self {
            round_trip,
            service_median: service(0.5),
            service_median_range: [service(0.5 - margin), service(0.5 + margin)],
            service_p99: service(0.99),
        })
    }
}
