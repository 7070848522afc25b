use super::{Feedback, Valve, ValveMaker};
use crate::units::{Cost, Nanos};

/// Bounds the attempts in flight.
#[derive(Clone, Debug)]
pub(crate) struct Concurrency {
    pub free: u64,
}

impl ValveMaker for Concurrency {
    fn valve(&self) -> Box<dyn Valve + '_> {
        Box::new(self.clone())
    }
}

impl Valve for Concurrency {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        if self.free > 0 { now } else { Nanos::NEVER }
    }

    fn pass(&mut self, _: Nanos, _: &Cost) {
        self.free -= 1;
    }

    fn hear(&mut self, _: Nanos, _: &Feedback) {
        self.free += 1;
    }
}
