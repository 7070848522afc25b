//! `latency_slo`: successes that come too late to be of use.

use retrystorm::Metric;

use crate::support::{Reference, Sandbox, assert_agrees, mean, means, run};

/// One worker ends a call each second, so call N takes N seconds.
const IN_LINE: &str = "
    workload = { calls = 10, latency_slo = '4s' }
    server = { workers = 1, service = '1s' }
    policy.once.attempts = 1";

#[test]
fn a_success_is_late_only_past_the_slo() {
    let metrics = ["succeeded", "lost", "late", "lost_or_late"];
    assert_eq!(means(IN_LINE, &[], metrics), [10.0, 0.0, 6.0, 6.0]);
    // Two wait in the queue, and the other seven are turned away.
    let short_queue = ["server.queue.size=2", "workload.latency_slo=2s"];
    assert_eq!(means(IN_LINE, &short_queue, metrics), [3.0, 7.0, 1.0, 8.0]);
}

#[test]
fn late_calls_are_no_part_of_goodput() {
    let text = "
        trials = 20
        workload = { kind = 'poisson', rate = '50/s', duration = '200s', latency_slo = '20ms', class = { a.share = '40%', b = {} } }
        server.service.exponential = '10ms'
        policy.once.attempts = 1";
    let results = run(text, &[]);
    let row = &results.rows()[0];
    // An exponential time passes twice its mean with a chance of e⁻², and thinned Poisson calls are still Poisson.
    let late = 10_000.0 * f64::exp(-2.0);
    let poisson = |mean: f64| Reference::exact(mean, mean.sqrt());
    assert_agrees(row, "late", poisson(late));
    assert_agrees(row, "classes.a.late", poisson(0.4 * late));
    let in_time = 10_000.0 - late;
    assert_agrees(
        row,
        "goodput",
        Reference::exact(in_time / 200.0, in_time.sqrt() / 200.0),
    );
}

#[test]
fn rows_are_compared_as_if_late_calls_were_lost() {
    let text = "
        trials = 20
        workload.calls = 200
        server = { error_rate = 0.3, service = '10ms' }
        policy.patient = { attempts = 20, backoff = { kind = 'constant', base = '10s' } }
        policy.brisk.attempts = 2";
    assert_eq!(
        run(text, &[]).verdicts()[0].best.as_deref(),
        Some("patient")
    );
    let results = run(text, &["workload.latency_slo=1s"]);
    assert!(mean(&results.rows()[0], "lost") < mean(&results.rows()[1], "lost"));
    assert_eq!(results.verdicts()[0].best.as_deref(), Some("brisk"));
    assert_eq!(results.verdicts()[0].findings[0].metric, Metric::LostOrLate);
}

#[test]
fn giving_up_does_not_meet_a_bound_on_late_calls() {
    let sandbox = Sandbox::with(IN_LINE);
    let command = "run s.toml --trials 2 --set server.queue.size=2 --require 'late == 0'";
    assert_eq!(sandbox.call(command).code, 1);
    sandbox.ok(&format!("{command} --require 'lost <= 7'"));
}
