//! What a client can know of costs and counts before it has an answer.

use crate::support::{Sandbox, mean, run};

const OUTPUT_TOKENS: &str = "
    workload = { calls = 6, cost.out.uniform = [0, 2000] }
    server.service = '1000s'
    server.limit.out = { unit = 'out', burst = 3000, rate = '100/s', charge = 'after' }
    policy.p.pace.rate = '100%'";

fn times_sent(flags: &str) -> Vec<f64> {
    Sandbox::with(OUTPUT_TOKENS).times_sent(flags)
}

#[test]
fn a_pacer_charges_the_mean_of_a_cost_that_it_cannot_know() {
    assert_eq!(times_sent(""), [0.0, 0.0, 0.0, 10.0, 20.0, 30.0]);
    assert_eq!(
        times_sent("--set policy.p.pace.estimate=1500"),
        [0.0, 0.0, 15.0, 30.0, 45.0, 60.0]
    );
}

#[test]
fn a_pacer_settles_to_the_true_cost_when_the_answer_comes() {
    let flags = "--set server.service=1s --set workload.calls=2 --set policy.p.pace.estimate=3000";
    // The refund of 2,500 and one second's refill leave 400 to wait for.
    assert_eq!(
        times_sent(&format!("{flags} --set workload.cost.out=500")),
        [0.0, 5.0]
    );
    // A further 1,000 are owed.
    assert_eq!(
        times_sent(&format!("{flags} --set workload.cost.out=4000")),
        [0.0, 40.0]
    );
}

#[test]
fn a_count_from_a_rejection_is_forgotten_once_the_limit_has_reset() {
    let text = "
        trials = 2
        policy.p = { hint = {}, adaptive.kind = 'remaining' }
        [workload]
        kind = 'poisson'
        rate = '20/s'
        duration = '120s'
        phase.x = { from = '10s', to = '12s', rate = '300/s' }
        [server]
        service = '200ms'
        limit.r = { burst = 50, rate = '50/s' }
        advertise.rejections_only = true";
    // The load is 24.7 calls a second over the run, well within the limit.
    assert!(mean(&run(text, &[]).rows()[0], "goodput") > 23.0);
}
