//! The driver for attempts that are answered at the instant they are sent.

use super::calls::{ShortLoop, WaitingCall};
use crate::protocol::Response;
use crate::trial::guard::Overrun;
use crate::trial::observer::Note;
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
                None => break,
            };
            self.send(now, &mut call, 0)?;
            let response = if self.observer.is_some() {
                self.answer_observed(now, call)
            } else {
                self.answer_at_once(now, call)
            };
            self.on_response(now, call, &response)?;
        }
        self.sample_until(self.horizon);
        Ok(())
    }

    #[cold]
    fn answer_observed(&mut self, now: Nanos, call: WaitingCall) -> Response {
        self.sample_until(now);
        let response = self.answer_at_once(now, call);
        if let Some(observer) = &mut self.observer {
            observer.note(
                now,
                Note::Arrival {
                    node: 0,

                    who: self.request.who,
                    server: Some(&mut self.server),
                },
            );
        }
        response
    }

    fn sample_until(&mut self, now: Nanos) {
        while let Some(observer) = &mut self.observer
            && observer.next_sample() <= now
        {
            observer.note(
                observer.next_sample(),
                Note::Sample {
                    node: 0,
                    server: &mut self.server,
                },
            );
        }
    }
}
