use super::interface::{Feedback, Valve, ValveMaker};
use crate::units::{Cost, Nanos};

/// Bounds the attempts in flight.
#[derive(Clone, Debug)]
pub(crate) struct Semaphore {
    pub free: u64,
}

impl ValveMaker for Semaphore {
    fn valve(&self) -> Box<dyn Valve + '_> {
        Box::new(self.clone())
    }
}

impl Valve for Semaphore {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        if self.free > 0 { now } else { Nanos::NEVER }
    }

    fn on_send(&mut self, _: Nanos, _: &Cost) {
        self.free -= 1;
    }

    fn on_response(&mut self, _: Nanos, _: &Feedback) {
        self.free += 1;
    }
}
