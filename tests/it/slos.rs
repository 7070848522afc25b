//! The metrics that an SLO needs.

use serde_json::{Value, json};

use crate::support::{Reference, Sandbox, assert_agrees, mean, means, run};

/// Ten calls on each second. Those of 10 s to 12 s meet an outage, and all but the last run out of attempts.
const OUTAGE: &str = "
    workload = { kind = 'periodic', clients = 10, every = '1s', duration = '30s' }
    server.fault.down = { from = '10s', to = '13s' }
    policy.p = { attempts = 2, backoff = { kind = 'constant', base = '1s' } }
    recovery.window = '5s'
    period.before = { from = 0, to = '10s' }
    period.during = { from = '10s', to = '13s' }
    period.after = { from = '13s', to = '1m' }";

#[test]
fn a_period_counts_the_calls_that_start_in_it_and_the_attempts_that_arrive_in_it() {
    for settings in [&[][..], &["policy.p.wraps.attempts=1"]] {
        let results = run(OUTAGE, &[&["trials=2"], settings].concat());
        let of = |metric: &str| {
            ["before", "during", "after"]
                .map(|period| mean(&results.rows()[0], &format!("periods.{period}.{metric}")))
        };
        assert_eq!(of("calls"), [100.0, 30.0, 170.0]);
        assert_eq!(of("lost"), [0.0, 20.0, 0.0]);
        assert_eq!(of("attempts"), [100.0, 60.0, 170.0]);
        assert_eq!(of("status_503"), [0.0, 50.0, 0.0]);
        assert_eq!(of("latency_p99_s"), [0.0, 1.0, 0.0]);
        // The retries of the last calls of the outage arrive after it.
        assert_eq!(of("peak_rate"), [10.0, 20.0, 20.0]);
    }
}

#[test]
fn the_table_of_periods_says_why_one_with_no_calls_can_have_a_peak() {
    Sandbox::with(OUTAGE).says(
        "run s.toml --details --set workload.duration=13s",
        &["The peak also counts retries of earlier calls."],
    );
}

#[test]
fn a_period_can_be_required_and_is_shown() {
    let sandbox = Sandbox::with(OUTAGE);
    assert!(
        sandbox
            .ok("run s.toml --details --require 'periods.after.lost == 0'")
            .contains("during")
    );
    assert_eq!(
        sandbox
            .call("run s.toml --require 'periods.during.lost == 0'")
            .code,
        1
    );
    sandbox.refuses(
        "run s.toml --set period.after.to=1s",
        &["period.after.to", "after `from`"],
    );
}

#[test]
fn the_worst_window_is_judged_by_the_calls_that_start_in_it() {
    assert_eq!(means(OUTAGE, &[], ["worst_success_rate"]), [30.0 / 50.0]);
    // Slow successes spill into later windows, but are successes all the same.
    let slow = ["server.fault.down.share=0", "server.service=8s"];
    assert_eq!(means(OUTAGE, &slow, ["worst_success_rate"]), [1.0]);
    // The last 2 s are too short for a window of their own.
    let short = ["workload.duration=12s", "policy.p.attempts=1"];
    assert_eq!(means(OUTAGE, &short, ["worst_success_rate"]), [50.0 / 70.0]);
}

#[test]
fn a_limit_counts_rejections_that_no_client_hears() {
    let text = "
        workload.calls = 10
        policy.p = { attempts = 1, timeout = '1.5s' }
        [server]
        latency = '1s'
        limit.r = { burst = 1, rate = '1/h' }
        limit.roomy = { burst = 100, rate = '1/h' }
        ban = { rejections = 5, window = '10s', duration = '1m' }";
    let metrics = ["rejected", "limits.r.rejected", "limits.roomy.rejected"];
    // One is admitted, five start the ban, and the ban answers the rest.
    assert_eq!(means(text, &[], metrics), [0.0, 5.0, 0.0]);
    assert_eq!(
        means(text, &["server.ban.extend=on-rejection"], metrics),
        [0.0, 5.0, 0.0]
    );
}

#[test]
fn a_service_has_limits_and_utilisation_of_its_own() {
    let text = "
        timing_noise = false
        workload.calls = 10
        policy.p.attempts = 1
        server.depends_on = 'db'
        service.db = { workers = 2, service = '1s', limit.l = { kind = 'quota', limit = 3 } }";
    // Three seconds of work in two seconds of two workers.
    let metrics = ["services.db.limits.l.rejected", "services.db.utilization"];
    assert_eq!(means(text, &[], metrics), [7.0, 0.75]);
}

#[test]
fn utilisation_is_the_offered_load_over_the_capacity() {
    let text = "
        trials = 20
        workload = { kind = 'poisson', rate = '300/s', duration = '60s' }
        server = { workers = 3, replicas = 2, service.exponential = '10ms' }
        policy.p.attempts = 1";
    // The work is a compound Poisson sum, whose variance is twice the calls times the mean squared.
    let sd = (2.0f64 * 18_000.0).sqrt() * 0.01 / 360.0;
    assert_agrees(
        &run(text, &[]).rows()[0],
        "utilization",
        Reference::exact(0.5, sd),
    );
    let overloaded = means(text, &["workload.rate=1000/s"], ["utilization"]);
    assert!((0.999..=1.0).contains(&overloaded[0]));
}

#[test]
fn the_far_percentile_is_by_nearest_rank() {
    let text = "timing_noise = false\nworkload.calls = 2000\nserver = { workers = 1, service = '1s' }\npolicy.p.attempts = 1";
    assert_eq!(means(text, &[], ["latency_p999_s"]), [1998.0]);
}

#[test]
fn a_trace_names_the_limit_the_key_the_cost_and_the_time_in_line() {
    let text = "
        timing_noise = false
        workload = { calls = 4, clients = 2, keys = 2, cost.tokens = 40 }
        server = { workers = 1, service = '10s', limit.roomy = { burst = 9, rate = '1/s' }, limit.tpm = { unit = 'tokens', burst = 130, rate = '1/h' } }
        policy.p = { attempts = 1, pace = { rate = '1/s', scope = 'shared' } }";
    let sandbox = Sandbox::with(text);
    let mut attempts = sandbox.trace("");
    attempts.retain(|event| event["event"] == "attempt");
    attempts.sort_by_key(|event| event["call"].as_u64());
    let column = |name: &str| Value::from_iter(attempts.iter().map(|event| event[name].clone()));
    assert_eq!(column("in_line_s"), json!([0.0, 1.0, 2.0, 3.0]));
    assert_eq!(column("queued_s"), json!([0.0, 9.0, 18.0, 0.0]));
    assert_eq!(column("limit"), json!([null, null, null, "tpm"]));
    assert_eq!(column("key"), column("client"));
    assert!(
        sandbox
            .ok("trace s.toml --call 3")
            .contains("tokens=40, 3.000 s in line): 429 from limit `tpm`")
    );
}
