//! Semaphores, and a bound on concurrency that adapts.

use crate::support::*;

const AROUND_AN_SDK: &str = "
    trials = 20
    workload.calls = 120
    server = { service = '500ms', limit.requests = { burst = 10, rate = '5/s' } }
    policy.held = { use = 'openai', concurrency = { limit = 8, hold = 'call' } }
    policy.wrapped = { attempts = 1, concurrency = 8, wraps = 'openai' }";

#[test]
fn holding_for_the_call_is_a_semaphore_around_the_policy() {
    let results = run(AROUND_AN_SDK, &["server.latency={ uniform = [0, '5ms'] }"]);
    let [held, wrapped] = results.rows() else {
        panic!("two rows")
    };
    assert!(held.metrics().eq(wrapped.metrics()));
    assert!(mean(held, "lost") > 0.0);
}

#[test]
fn a_slot_is_held_through_the_backoff_only_for_the_call() {
    let sandbox = Sandbox::with(
        "timing_noise = false
        workload.calls = 3
        server = { service = '1s', error_rate = 1 }
        policy.p = { attempts = 2, backoff.base = '10s', concurrency = 1 }",
    );
    assert_eq!(sandbox.times_sent(""), [0.0, 1.0, 2.0, 11.0, 12.0, 13.0]);
    let held = "--set policy.p.concurrency.hold=call";
    assert_eq!(
        sandbox.times_sent(held),
        [0.0, 11.0, 12.0, 23.0, 24.0, 35.0]
    );
    // A plain number changes the limit, and keeps the rest.
    assert_eq!(
        sandbox.times_sent(&format!("{held} --set policy.p.concurrency=2")),
        [0.0, 0.0, 11.0, 11.0, 12.0, 23.0]
    );
    sandbox.says(
        &format!("explain s.toml {held}"),
        &[
            "a semaphore of 1 per client, held until the call ends",
            "2 attempts for one call",
        ],
    );
}

#[test]
fn a_table_keeps_an_inherited_plain_limit() {
    let text = "workload.calls = 30\nserver.service = '1s'\npolicy.p = { use = 'octokit', concurrency.hold = 'call' }";
    assert_eq!(means(text, &[], ["completion_s"]), [3.0]);
}

#[test]
fn a_semaphore_is_shared_within_its_scope() {
    let text = "workload = { clients = 4, keys = 2, calls = 24 }\nserver.service = '1s'\npolicy.p.concurrency = 2";
    for (scope, seconds) in [("client", 3.0), ("key", 6.0), ("shared", 12.0)] {
        let setting = format!("policy.p.concurrency.scope={scope}");
        assert_eq!(means(text, &[&setting], ["completion_s"]), [seconds]);
    }
}

/// When an adaptive client sends each of its calls, where every answer takes a second and the server fails
/// those sent at `outage`. It steps from answer to answer, with no events.
fn naive_times(calls: usize, outage: u32, most: f64) -> Vec<f64> {
    let mut limit = 4.0f64;
    let mut in_flight: Vec<u32> = Vec::new();
    let mut last_cut = None;
    let mut times = Vec::new();
    for second in 0.. {
        while let Some(&sent) = in_flight.first() {
            if sent == outage && last_cut < Some(sent) {
                limit = (limit / 2.0).max(1.0);
                last_cut = Some(second);
            } else if sent != outage && 2.0 * in_flight.len() as f64 >= limit {
                limit = (limit + 1.0 / limit.floor()).min(most);
            }
            in_flight.remove(0);
        }
        while in_flight.len() < limit as usize && times.len() < calls {
            in_flight.push(second);
            times.push(f64::from(second));
        }
        if times.len() == calls {
            break;
        }
    }
    times
}

#[test]
fn an_adaptive_bound_grows_with_successes_and_is_cut_once_for_a_round_of_failures() {
    let sandbox = Sandbox::with(
        "workload.calls = 200
        server = { latency = '500ms', fault.f = { from = '12s', to = '13s', status = 429 } }
        policy.p = { attempts = 1, adaptive = { kind = 'concurrency', limit = 4, max = 9 } }",
    );
    let times = sandbox.times_sent("");
    assert_eq!(times, naive_times(200, 12, 9.0));
    let sent_at = |second: f64| times.iter().filter(|time| **time == second).count();
    assert_eq!([sent_at(0.0), sent_at(12.0), sent_at(13.0)], [4, 9, 4]);
    assert_eq!(
        sandbox
            .times_sent("--set policy.p.adaptive.on=503")
            .iter()
            .filter(|time| **time == 13.0)
            .count(),
        9
    );
}
