//! Workers, queues and faults, against queueing theory and hand-worked cases.

use retrystorm::Code;

use crate::support::codes;
use crate::support::*;

#[test]
fn erlang_b_and_c() {
    let scenario = "trials = 40\nworkload = { kind = 'poisson', rate = '30/s', duration = '400s' }\npolicy.p.attempts = 1
        server = { workers = 4, service.exponential = '100ms' }";
    let load = 3.0;
    let workers = 4.0;
    let b = (1..=4).fold(1.0, |b, n| load * b / (f64::from(n) + load * b));
    let c = workers * b / (workers - load * (1.0 - b));
    // The spreads are those of the plain model in benches/naive_spreads.py.
    let without_a_queue = run(scenario, &["server.queue.size=0"]);
    assert_agrees(
        &without_a_queue.rows()[0],
        "success_rate",
        Reference::exact(1.0 - b, 0.0053),
    );
    let wait = c * 0.1 / (workers - load);
    for order in ["fifo", "lifo"] {
        let row = &run(scenario, &[&format!("server.queue.order={order}")]).rows()[0].clone();
        assert_agrees(row, "latency_mean_s", Reference::exact(0.1 + wait, 0.0059));
        assert_agrees(row, "queue_mean", Reference::exact(30.0 * wait, 0.17));
    }
}

const TEN: &str = "timing_noise = false\nworkload.calls = 10\nserver = { workers = 1, service = '1s' }\npolicy.p.attempts = 1\n";

#[test]
fn shedding_waste_and_cancellation() {
    let timeout = "policy.p.timeout=2.5s";
    for (settings, expected) in [
        (&["server.queue.size=3"][..], [4.0, 6.0, 0.0]),
        (&["server.queue.max_wait=2.5s"], [3.0, 7.0, 0.0]),
        (&[timeout], [2.0, 0.0, 0.8]),
        (&[timeout, "server.cancel=true"], [2.0, 0.0, 0.2]),
        (
            &[timeout, "server.respect_deadline=true"],
            [2.0, 0.0, 1.0 / 3.0],
        ),
    ] {
        assert_eq!(
            means(TEN, settings, ["succeeded", "errors", "wasted_share"]),
            expected,
            "{settings:?}"
        );
    }
}

#[test]
fn a_lifo_queue_serves_the_newest_first() {
    // Calls come at 0, 1, 2 and 3 s, and services end at 10, 20, 30 and 40 s.
    let sandbox = Sandbox::with(
        "workload = { kind = 'periodic', every = '1s', duration = '4s' }
        server = { workers = 1, service = '10s' }\npolicy.p.attempts = 1",
    );
    for (order, expected) in [("fifo", [0, 1, 2, 3]), ("lifo", [0, 3, 2, 1])] {
        let events = sandbox.trace(&format!("--set server.queue.order={order}"));
        let endings = events.iter().filter(|event| event["event"] == "call");
        let served: Vec<_> = endings
            .map(|event| event["call"].as_u64().unwrap())
            .collect();
        assert_eq!(served, expected, "{order}");
    }
}

#[test]
fn percentiles_of_latency_go_by_nearest_rank() {
    // One worker ends call k after k seconds.
    let percentiles = ["latency_p50_s", "latency_p99_s"];
    assert_eq!(
        means(TEN, &["workload.calls=201"], percentiles),
        [101.0, 199.0]
    );
    // So many latencies go into a histogram, which is good to 0.1%.
    let [median, p99] = means(TEN, &["workload.calls=50000"], percentiles);
    assert!((median - 25_000.0).abs() <= 25.0, "{median}");
    assert!((p99 - 49_500.0).abs() <= 49.5, "{p99}");
}

#[test]
fn goodput_and_peak_amplification_count_within_the_duration() {
    // A call starts each second. The five that meet the fault fail three times each.
    let scenario = "workload = { kind = 'periodic', every = '1s', duration = '100s' }
        recovery.window = '10s'\nserver.fault.f = { from = '10s', to = '15s' }
        policy.p = { attempts = 3, backoff = { kind = 'constant', base = '100ms' } }";
    let metrics = ["goodput", "peak_amplification"];
    assert_eq!(
        means(scenario, &[], metrics),
        [95.0 / 100.0, (5.0 * 3.0 + 5.0) / 10.0]
    );
    // The last two calls now succeed after the duration.
    assert_eq!(
        means(scenario, &["server.service=2.5s"], ["goodput"]),
        [93.0 / 100.0]
    );
}

#[test]
fn slowdown_and_rejections_cost_time() {
    assert_eq!(
        means(
            TEN,
            &["server.workers=false", "server.slowdown=100ms"],
            ["completion_s"]
        ),
        [2.0]
    );
    let costly = [
        "server.limit.r={ burst = 2, rate = '1/h' }",
        "server.rejection_cost=500ms",
    ];
    assert_eq!(
        means(TEN, &costly, ["rejected", "completion_s"]),
        [8.0, 6.0]
    );
}

#[test]
fn capacity_freed_at_an_instant_serves_an_arrival_then() {
    let full = [
        "workload={ kind = 'periodic', every = '1s', duration = '50s' }",
        "server.queue.size=0",
    ];
    assert_eq!(means(TEN, &full, ["lost"]), [0.0]);
}

#[test]
fn each_fault_strikes_its_span() {
    let scenario = "workload = { kind = 'periodic', every = '1s', duration = '100s' }\npolicy.p = { attempts = 1, timeout = '4.5s' }
        server = { service = '1s', fault.f = { from = '10s', to = '20s' } }";
    for (fault, expected) in [
        ("kind='errors'", [10.0, 0.0]),
        ("kind='drop'", [0.0, 10.0]),
        ("kind='pause'", [0.0, 7.0]),
        ("kind='slow', factor=5", [0.0, 10.0]),
    ] {
        assert_eq!(
            means(
                scenario,
                &[&format!("server.fault.f={{{fault}}}")],
                ["errors", "timeouts"]
            ),
            expected,
            "{fault}"
        );
    }
    let some_of_ten = Reference::exact(3.0, 10.0 * sd_of_share(0.3, 10.0));
    assert_agrees(
        &run(scenario, &["server.fault.f.share=30%"]).rows()[0],
        "errors",
        some_of_ten,
    );
}

#[test]
fn recovery_waits_for_the_backlog() {
    // 200 calls pile up in the pause, and drain at 10 a second.
    let scenario = "workload = { kind = 'periodic', clients = 10, every = '1s', duration = '200s' }\nrecovery.window = '1s'
        policy.p = { attempts = 1, timeout = '1s' }\nserver = { workers = 1, service = '50ms', fault.f = { kind = 'pause', from = '10s', to = '30s' } }";
    assert_eq!(
        means(scenario, &[], ["collapsed", "recovery_s"]),
        [0.0, 19.0]
    );
    assert_eq!(
        means(scenario, &["server.service=99ms"], ["collapsed"]),
        [1.0]
    );
    let sparse = [
        "recovery=false",
        "workload.every=1m",
        "workload.duration=9m",
    ];
    assert_eq!(
        means(scenario, &sparse, ["collapsed", "recovery_s"]),
        [0.0, 0.0]
    );
}

#[test]
fn a_ramp_brings_the_area_under_it() {
    let scenario = "policy.p.attempts = 1\n[workload]\nkind = 'poisson'\nrate = '10/s'\nduration = '100s'
        phase.up = { from = '20s', to = '60s', rate = ['0/s', '100/s'] }\n[server.fault.f]\nfrom = '20s'\nto = '40s'";
    let row = &run(scenario, &[]).rows()[0].clone();
    let poisson = |mean: f64| Reference::exact(mean, mean.sqrt());
    assert_agrees(row, "calls", poisson(600.0 + 2000.0));
    assert_agrees(row, "errors", poisson(500.0));
}

#[test]
fn a_retried_write_is_applied_twice_unless_it_has_a_key() {
    let scenario = "workload = { calls = 7, write = true }\nserver.service = '2s'\npolicy.p = { attempts = 3, timeout = '1s' }";
    assert_eq!(means(scenario, &[], ["duplicates"]), [7.0]);
    assert_eq!(
        means(scenario, &["policy.p.idempotency_key=true"], ["duplicates"]),
        [0.0]
    );
    assert_eq!(
        means(
            scenario,
            &["policy.p.never_retry_writes=true"],
            ["duplicates", "attempts"]
        ),
        [0.0, 7.0]
    );
}

#[test]
fn a_runaway_storm_stops_and_a_closed_loop_is_flagged() {
    Sandbox::new().refuses(
        "run metastable --policy one-retry --set max_in_flight=5000",
        &["`one-retry`", "limit of 5000"],
    );
    Sandbox::new().refuses(
        "run metastable --set 'policy.*.pace.rate=1/h' --set max_in_flight=5000",
        &["limit of 5000"],
    );
    assert_eq!(
        codes(&run(TEN, &["workload.kind=batch", "policy.p.timeout=1s"]))[0],
        Code::ClosedLoop
    );
}
