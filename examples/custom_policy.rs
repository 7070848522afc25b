//! A policy of one's own, beside the built-in ones: `cargo run --example custom_policy`.

use std::time::Duration;

use retrystorm::{Decision, Error, Failure, Format, Random, RetryPolicy, Scenario};

/// Obeys the server's wait, and spreads out more widely with each rejection.
struct WideningSpread;

impl RetryPolicy for WideningSpread {
    fn after_failure(&mut self, failure: &Failure, random: &mut Random) -> Decision {
        if failure.attempts >= 10 || failure.permanent {
            return Decision::GiveUp;
        }
        let spread =
            Duration::from_secs_f64(random.between(0.0, 2.0 * f64::from(failure.attempts)));
        Decision::RetryAfter(failure.hint.unwrap_or_default() + spread)
    }
}

fn main() -> Result<(), Error> {
    let mut scenario = Scenario::load("herd")?;
    scenario.add_policy("widening-spread", || WideningSpread)?;
    print!("{}", scenario.run()?.render(Format::Table)?);
    Ok(())
}
