//! Time and memory follow the work. Memory is held down by the system here; time is for the benchmarks.

use crate::support::*;

const MEBIBYTES: u64 = 100;

#[test]
#[cfg(target_os = "linux")]
fn idle_clients_take_no_memory() {
    let mut scenario =
        "trials = 200\ncompare = 'botocore-adaptive'\nserver.latency = '1ms'\n".to_owned();
    for group in 0..20 {
        scenario += &format!(
            "background.g{group} = {{ clients = 20_000_000, calls = 5, policy = 'botocore-adaptive' }}\n"
        );
    }
    let result = Sandbox::with(&scenario).json_within(MEBIBYTES, "run s.toml");
    assert_eq!(
        result["rows"][0]["background"]["g19"]["metrics"]["succeeded"]["mean"],
        5.0
    );
}

#[test]
#[cfg(target_os = "linux")]
fn timers_of_calls_that_have_ended_take_no_memory() {
    // Each of 3,000,000 calls leaves timers that are an hour away, and the first is never answered.
    let sandbox = Sandbox::with(
        "trials = 1\nworkload = { kind = 'periodic', every = '100us', duration = '300s' }
        server = { latency = '1ms', fault.f = { kind = 'drop', from = 0, to = '1050us' } }
        policy.p = { attempts = 2, deadline = '1h', timeout = '2h', hedge.after = '3h' }",
    );
    let result = sandbox.json_within(MEBIBYTES, "run s.toml");
    let metrics = &result["rows"][0]["metrics"];
    assert_eq!(metrics["succeeded"]["mean"], 2_999_999.0);
    assert_eq!(metrics["give_up_s"]["mean"], 3_600.0);
}

#[test]
fn busy_clients_among_idle_ones_keep_their_own_state() {
    // A hundred clients make one call each, so each finds its own bucket full.
    let scenario = "workload = { clients = 10_000_000, calls = 100 }\npolicy.p.attempts = 1
        server.limit.r = { burst = 1, rate = '1/h', scope = 'client' }";
    assert_eq!(
        means(scenario, &[], ["succeeded", "fairness"]),
        [100.0, 1.0]
    );
}
