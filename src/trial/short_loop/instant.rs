//! The driver for attempts that are answered at the instant they are sent.

use super::calls::ShortLoop;
use crate::trial::guard::Overrun;
use crate::units::Nanos;

impl ShortLoop<'_, '_> {
    pub fn run_instant(&mut self) -> Result<(), Overrun> {
        let mut last_start = Nanos::NEVER;
        loop {
            let start = self.source.next_start();
            // While calls are starting together, their immediate retries wait for the rest.
            let retry = if start == last_start {
                None
            } else {
                self.wheel.pop_before(start.min(self.horizon).0 + 1)
            };
            let (now, mut call) = match retry {
                Some(retry) => (Nanos(retry.key), retry.event),
                None if start <= self.horizon => {
                    last_start = start;
                    (start, self.start_call(start))
                }
                None => return Ok(()),
            };
            self.send(now, &mut call, 0)?;
            let response = self.answer_at_once(now, call);
            self.on_response(now, call, &response)?;
        }
    }
}
