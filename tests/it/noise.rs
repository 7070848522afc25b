//! Timing noise makes trials differ where real runs do, and nowhere else.

use retrystorm::Format;

use crate::support::{means, run, shipped};

/// Each worker comes back just as a token does.
const LOCKSTEP: &str = "
    workload = { kind = 'batch', workers = 8, calls = 280 }
    server = { service = '250ms', retry_after = 'none', limit.requests = { burst = 4, rate = '4/s' } }
    policy.mine = { attempts = 8, backoff = { kind = 'constant', base = '250ms' } }";

#[test]
fn real_runs_against_nginx_lie_within_the_spread_of_the_trials() {
    let results = run(LOCKSTEP, &[]);
    let lost = results.rows()[0].metric("lost").unwrap();
    for real in [104.0, 80.0, 97.0, 101.0] {
        assert!(lost.p5 <= real && real <= lost.p95, "{lost:?}");
    }
    assert_eq!(means(LOCKSTEP, &["timing_noise=false"], ["lost"]), [0.0]);
}

#[test]
fn a_real_node_job_lies_within_the_spread_of_the_trials() {
    let results = run(
        "workload.calls = 500
        server = { service = '1s', limit.requests = { burst = 60, rate = '60/min' } }
        [policy.mine]
        concurrency = { limit = 10, hold = 'call' }
        attempts = 4
        backoff = { base = '1s', jitter = 'none' }
        wraps = 'openai-node'",
        &[],
    );
    // p-limit around p-retry around openai for Node lost 148 against `serve`.
    let lost = results.rows()[0].metric("lost").unwrap();
    assert!(lost.p5 <= 148.0 && 148.0 <= lost.p95, "{lost:?}");
}

#[test]
fn the_herd_keeps_its_exact_figures_in_every_trial() {
    let results = shipped("herd", &[]);
    for (row, rejected, seconds) in [(0, 295.0, 23.5), (3, 0.0, 8.0)] {
        for (metric, exact) in [("rejected", rejected), ("completion_s", seconds)] {
            let summary = results.rows()[row].metric(metric).unwrap();
            assert_eq!([summary.min, summary.max], [exact; 2]);
        }
    }
}

#[test]
fn a_timer_that_matches_a_limit_exactly_is_sometimes_early() {
    // A tick is rejected if it is less late than the admitted one before it. After a rejection the next passes.
    let [rejected] = means(
        "workload = { kind = 'periodic', every = '1s', duration = '600s' }
        server.limit.requests = { burst = 1, rate = '1/s' }
        policy.once.attempts = 1",
        &[],
        ["rejected"],
    );
    // A rising run of independent draws has a mean length of e − 1, so one tick in e is rejected.
    assert!(
        (rejected - 600.0 / std::f64::consts::E).abs() < 20.0,
        "{rejected}"
    );
}

#[test]
fn times_that_are_random_already_get_none() {
    let jittered = "workload.clients = 100
        compare = ['full-jitter', 'retry-after']
        server.limit.requests = { burst = 20, rate = '10/s' }";
    for (scenario, setting) in [
        (jittered, "server.latency=20ms"),
        (jittered, "server.service={ exponential = '50ms' }"),
        (LOCKSTEP, "server.latency={ uniform = ['1ms', '2ms'] }"),
    ] {
        let figures = |noise| {
            run(scenario, &["trials=5", setting, noise])
                .render(Format::Csv)
                .unwrap()
        };
        assert_eq!(figures("timing_noise=true"), figures("timing_noise=false"));
    }
}
