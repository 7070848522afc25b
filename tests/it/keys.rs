//! Keys that rotate or are shared, and calls that are too large.

use retrystorm::Code;

use crate::support::{Sandbox, codes, means, run};

const THREE_KEYS: &str = "
    workload = { calls = 40, keys = 3 }
    server.limit.daily = { kind = 'quota', limit = 10, scope = 'key' }
    policy.p = { attempts = 3, rotate_keys = {} }";

#[test]
fn a_rejected_call_moves_on_to_the_next_key() {
    // Ten pass on each key: 40 try the first, 30 the second and 20 the third.
    assert_eq!(
        means(THREE_KEYS, &[], ["succeeded", "attempts"]),
        [30.0, 90.0]
    );
    assert_eq!(
        means(
            THREE_KEYS,
            &["policy.p.rotate_keys.on=[503]"],
            ["succeeded"]
        ),
        [10.0]
    );
    let events = Sandbox::with(THREE_KEYS).trace("--call 39 --set policy.p.attempts=5");
    let keys: Vec<_> = events
        .iter()
        .filter_map(|event| event["key"].as_u64())
        .collect();
    assert_eq!(keys, [0, 1, 2, 0, 1]);
}

#[test]
fn keys_that_no_one_can_use_are_refused() {
    let sandbox = Sandbox::with(THREE_KEYS);
    sandbox.refuses(
        "run s.toml --set policy.p.rotate_keys=false",
        &["more `keys` than `clients`"],
    );
    sandbox.refuses(
        "run s.toml --set policy.p.budget.scope=key --set policy.p.budget.tokens=5",
        &["rotate_keys", "`scope`"],
    );
    sandbox.says(
        "run s.toml --set workload.keys=1",
        &["rotate_keys: has no effect"],
    );
}

#[test]
fn a_background_on_the_same_keys_shares_their_limit() {
    let text = "trials = 2
        workload.calls = 20
        background.chat = { kind = 'poisson', rate = '1/s', duration = '30s', policy.attempts = 1 }
        server.limit.daily = { kind = 'quota', limit = 20, scope = 'key' }
        policy.p.attempts = 1";
    let metric = ["background.chat.succeeded"];
    assert_eq!(means(text, &["background.chat.rate=9/s"], metric), [20.0]);
    assert_eq!(
        means(text, &["background.chat.same_keys=true"], metric),
        [0.0]
    );

    let says_they_differ = |settings| codes(&run(text, settings)).contains(&Code::SeparateKeys);
    assert!(says_they_differ(&[]));
    assert!(!says_they_differ(&["background.chat.same_keys=true"]));
    assert!(!says_they_differ(&["background.chat.same_keys=false"]));
}

#[test]
fn a_call_that_is_too_large_is_retried_only_on_request() {
    let text = "workload = { calls = 100, cost.t.uniform = [0, 200] }
        server.limit.t = { unit = 't', burst = 100, rate = '1M/s' }
        policy.p = { attempts = 3, backoff.base = '1s', pace.rate = '1/s' }";
    let [lost, too_large] = means(text, &[], ["lost", "too_large"]);
    assert!(lost > 0.0 && too_large == lost);
    assert_eq!(
        means(
            text,
            &["policy.p.retry_too_large=true"],
            ["lost", "too_large"]
        ),
        [lost, 3.0 * lost]
    );
}
