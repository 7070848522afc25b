//! Envoy's outlier detection: a replica that keeps failing is set aside for a while.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Nanos, Period, Share, Whole};

/// For each such stretch in the rotation, one of a replica's ejections is forgotten.
const FORGETTING: Nanos = Nanos::secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Outlier {
    /// The number of 5xx answers and timeouts in a row that eject a replica.
    pub failures: Whole<1, 1_000_000>,
    /// How long a first ejection lasts. A second soon after lasts twice that, and so on.
    pub eject_for: Period,
    /// No ejection lasts longer than this, or than `eject_for` if that is more.
    pub longest: Period,
    /// The greatest share of the replicas that may be ejected at once.
    pub max: Share,
}

impl Default for Outlier {
    fn default() -> Self {
        Self {
            failures: Whole(5),
            eject_for: Period(Nanos::secs(30)),
            longest: Period(Nanos::secs(300)),
            max: Share(0.1),
        }
    }
}

impl Outlier {
    /// How many replicas may be ejected at once, out of `replicas`.
    pub fn most_ejected(&self, replicas: usize) -> usize {
        // A share such as 10% is a little off as a float.
        (self.max.0 * replicas as f64 + 1e-9) as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    failures: u64,
    recent_ejections: u64,
    returned: Nanos,
}

pub(super) struct Detector {
    records: Vec<Record>,
    /// When each ejected replica returns.
    returns: BTreeSet<(Nanos, u16)>,
    pub ejections: u64,
}

impl Detector {
    pub fn new(replicas: usize) -> Self {
        Self {
            records: vec![Record::default(); replicas],
            returns: BTreeSet::new(),
            ejections: 0,
        }
    }

    /// Whether this outcome makes the replica an outlier. Its count then starts again, ejected or not.
    pub fn is_outlier_after(&mut self, rule: &Outlier, replica: u16, has_failed: bool) -> bool {
        let failures = &mut self.records[usize::from(replica)].failures;
        *failures = if has_failed { *failures + 1 } else { 0 };
        if *failures < rule.failures.0 {
            return false;
        }
        *failures = 0;
        true
    }

    pub fn eject(&mut self, now: Nanos, rule: &Outlier, replica: u16) {
        let record = &mut self.records[usize::from(replica)];
        let forgotten = (now - record.returned).0 / FORGETTING.0;
        record.recent_ejections = record.recent_ejections.saturating_sub(forgotten) + 1;
        let time = rule.eject_for.0.times(record.recent_ejections);
        record.returned = now + time.min(rule.longest.0.max(rule.eject_for.0));
        self.returns.insert((record.returned, replica));
        self.ejections += 1;
    }

    /// A replica whose ejection is over, if there is one.
    #[inline]
    pub fn take_returned(&mut self, now: Nanos) -> Option<u16> {
        self.returns.first().filter(|(time, _)| *time <= now)?;
        self.returns.pop_first().map(|(_, replica)| replica)
    }

    pub fn is_ejected(&self, now: Nanos, replica: u16) -> bool {
        now < self.records[usize::from(replica)].returned
    }

    pub fn ejected(&self, now: Nanos) -> usize {
        let overdue = self.returns.iter().take_while(|(time, _)| *time <= now);
        self.returns.len() - overdue.count()
    }
}
