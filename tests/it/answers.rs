//! Policies that treat one answer differently from another.

use retrystorm::Code;

use crate::support::codes;
use crate::support::*;

#[test]
fn the_last_answer_chooses_the_bound_on_attempts() {
    let text = "
        server.error_rate = 1
        policy.p = { attempts = { default = 8, 529 = 3, 5xx = 5 }, backoff = { kind = 'constant', base = '1s' } }";
    let attempts = |settings: &[&str]| means(text, settings, ["attempts"])[0];
    assert_eq!(attempts(&["server.error_status=429"]), 8.0);
    assert_eq!(attempts(&["server.error_status=503"]), 5.0);
    assert_eq!(attempts(&["server.error_status=529"]), 3.0);
    // Six 429s are within their bound, and the 529 that follows is past its own.
    assert_eq!(
        attempts(&[
            "server.error_status=529",
            "server.fault.f={ from = 0, to = '5500ms', status = 429 }"
        ]),
        7.0
    );
}

#[test]
fn a_table_by_answer_keeps_an_inherited_value_as_its_default() {
    let text = "server.error_rate = 1\npolicy.p = { use = 'openai', attempts = { 429 = 6 } }";
    assert_eq!(means(text, &[], ["attempts"]), [3.0]);
    assert_eq!(
        means(text, &["server.error_status=429"], ["attempts"]),
        [6.0]
    );
    assert_eq!(
        means(text, &["policy.p.attempts.503=4"], ["attempts"]),
        [4.0]
    );
    assert_eq!(
        means(
            text,
            &["server.error_status=429", "policy.p.attempts=2"],
            ["attempts"]
        ),
        [2.0]
    );
}

#[test]
fn a_budgets_reserve_can_be_a_share_of_its_tokens() {
    let text = "
        workload = { kind = 'batch', calls = 200 }
        server.error_rate = 1
        policy.p = { use = 'grpc', attempts = 2, budget.tokens = 100 }";
    // Each failure costs a token, and a call retries while more than the reserve is left after its first.
    assert_eq!(
        means(text, &["policy.p.budget.reserve=50%"], ["attempts"]),
        [225.0]
    );
    assert_eq!(means(text, &[], ["attempts"]), [247.0]);
    let warns = |settings: &[&str]| codes(&run(text, settings)).contains(&Code::ThrottleReserve);
    assert!(warns(&[]));
    assert!(!warns(&["policy.p.budget.reserve=50%"]));
    assert!(!warns(&["policy.p.budget.tokens=10"]));
}
