//! What another front end needs from the library, with no files and no text to parse.
//!
//! Most tests use 100 calls that retry every second against a bucket of 20 at 10/s. Its 20 tokens go
//! at once and 10 more each second, so 80 calls are rejected, then 70, and so on until second 8.

use std::sync::{Arc, Mutex};

use retrystorm::{
    ErrorKind, Goal, Metric, ObservedLog, Outcome, Results, RowChoice, Runner, Scenario, Traced,
};

use crate::support::*;

const EVERY_SECOND: &str = "trials = 3
workload.clients = 100
server.limit.r = { burst = 20, rate = '10/s' }
policy.p = { attempts = 100, backoff = { kind = 'constant', base = '1s' } }
";

fn every_second() -> Scenario {
    Scenario::from_toml(EVERY_SECOND).unwrap()
}

fn one_thread() -> Runner {
    Runner::new().with_threads(1)
}

#[test]
fn a_sweep_hands_over_the_values_of_each_trial() {
    let mut scenario = every_second();
    scenario.vary("workload.clients", "30,40").unwrap();
    let mut rejected: Vec<Vec<f64>> = Vec::new();
    let study = scenario.study().unwrap();
    let results = study.run_with_trials(&one_thread(), |_, trials| {
        rejected.push(trials.values("rejected").unwrap().collect());
        Ok(())
    });
    assert_eq!(results.unwrap().rows().len(), 2);
    assert_eq!(rejected, [[10.0; 3], [30.0; 3]]);
}

#[test]
fn progress_counts_every_trial() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = reports.clone();
    let runner = one_thread().with_progress(move |progress| heard.lock().unwrap().push(progress));
    let text = format!("variant = {{ few.trials = 100, many.trials = 200 }}\n{EVERY_SECOND}");
    let scenario = Scenario::from_toml(&text).unwrap();
    scenario.study().unwrap().run(&runner).unwrap();

    let reports = reports.lock().unwrap();
    assert!(reports.iter().all(|progress| progress.expected == 300));
    assert!(reports.iter().map(|progress| progress.done).is_sorted());
    assert_eq!(reports.first().unwrap().done, 0);
    assert_eq!(reports.last().unwrap().done, 300);
}

#[test]
fn cancelling_stops_a_trial_that_has_begun() {
    let mut scenario = every_second();
    scenario.set("workload.clients", "10000").unwrap();
    scenario.set("policy.p.attempts", "2000").unwrap();
    let runner = one_thread();
    let canceller = runner.canceller();
    let mut events = 0;
    let traced = scenario.trace(0, None, &runner, |_| {
        events += 1;
        canceller.cancel();
        Ok(())
    });
    assert_eq!(traced.err().unwrap().kind(), ErrorKind::Cancelled);
    // The whole trial has about five million attempts.
    assert!(events < 500_000, "{events}");
}

#[test]
fn verdicts_and_comparisons_are_data() {
    let slower = "policy.slow = { use = 'p', backoff.base = '2s' }";
    let results = run(&format!("{EVERY_SECOND}{slower}"), &[]);
    // Waiting 2 s fills the bucket each time: 80 + 60 + 40 + 20 rejections, against 360.
    let comparison = &results.comparisons()[0];
    let difference = comparison.metrics[&Metric::Rejected].as_ref().unwrap();
    assert_eq!(comparison.policy, "slow");
    assert_eq!(difference.mean, -160.0);
    assert_eq!(results.verdicts()[0].best.as_deref(), Some("slow"));
}

#[test]
fn a_recording_holds_the_waves_that_charts_show() {
    let results = every_second().run().unwrap();
    let recordings = results
        .recordings(&RowChoice::default(), &one_thread())
        .unwrap();
    let timeline = &recordings.rows[0].recordings[0].timeline;
    let rejected = timeline.attempts(Outcome::Rejected).by_step();
    let waves: Vec<u64> = rejected.filter(|count| *count > 0).collect();
    assert_eq!(waves, [80, 70, 60, 50, 40, 30, 20, 10]);

    // The first wave is 80 rejections, over a window of 200 ms.
    assert_eq!(timeline.window_seconds(), 0.2);
    assert_eq!(
        timeline.rates(timeline.attempts(Outcome::Rejected))[0],
        400.0
    );
}

#[test]
fn a_failed_recording_is_an_error_and_not_a_missing_chart() {
    let results = every_second().run().unwrap();
    let runner = one_thread();
    runner.canceller().cancel();
    let error = results
        .recordings(&RowChoice::default(), &runner)
        .err()
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

#[test]
fn a_trace_has_each_attempt_of_a_call() {
    let mut times = Vec::new();
    let mut scenario = every_second();
    scenario.set("timing_noise", "false").unwrap();
    let traced = scenario.trace(0, Some(99), &one_thread(), |event| {
        if event.event == Traced::Attempt {
            times.push(event.time_s);
        }
        Ok(())
    });
    assert_eq!(traced.unwrap().get(Metric::Rejected), Some(360.0));
    assert_eq!(times, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
}

#[test]
fn an_explanation_has_the_waits() {
    let explanation = every_second().explain().unwrap();
    let policy = &explanation.policies[0];
    assert_eq!(policy.waits[0][0].mean, 1.0);
    assert_eq!(policy.patience.seconds.mean, 99.0);
}

#[test]
fn tuning_returns_the_best_setting() {
    let mut scenario = every_second();
    scenario.require("lost == 0");
    scenario.vary("policy.p.attempts", "7,8,9,10,11").unwrap();
    let fewest = Goal::Minimize("policy.p.attempts".into());
    let searches = scenario.tuner().unwrap().tune(&fewest, None, &one_thread());
    assert_eq!(searches.unwrap().tuned[0].value, Some(9.0));
}

#[test]
fn logs_come_from_bytes() {
    let log = b"time,call,status\n0.0,a,200\n0.5,b,429\n2.5,b,200\n5.5,c,200\n".as_slice();
    let text = "trials = 1\ncompare = 'no-jitter'\nworkload = { kind = 'replay', file = 'no-such.csv', columns.call = 'call' }";
    let mut scenario = Scenario::from_toml(text).unwrap();
    scenario.attach_log("no-such.csv", log);
    let observed = ObservedLog::from_bytes("upload", log, &[]).unwrap();
    let study = scenario.study().unwrap().observe(observed);
    let results = study.run(&one_thread()).unwrap();

    assert_eq!(mean(&results.rows()[0], "succeeded"), 3.0);
    assert_eq!(mean(&results.rows()[0], "completion_s"), 5.5);
    let json = results.render(retrystorm::Format::Json).unwrap();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["observed"]["metrics"]["attempts"], 4.0);
    assert!(!results.charts().unwrap().is_empty());
}

#[test]
fn a_mistake_has_a_kind_a_key_and_a_position() {
    let text = "trials = 1\n[server]\nlatency = 'soon'\n";
    let error = Scenario::from_toml(text).and_then(|scenario| scenario.run());
    let error = error.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(error.key(), Some("server.latency"));
    let position = error.position().unwrap();
    assert_eq!((position.line, position.column), (3, 1));
    assert_eq!(&text[position.bytes.clone()], "latency = 'soon'");
}

#[test]
fn other_failures_have_their_own_kinds() {
    let missing = Results::load("no-such-result.json").unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));

    let mut scenario = every_second();
    scenario.set("max_trial_attempts", "200").unwrap();
    assert_eq!(scenario.run().unwrap_err().kind(), ErrorKind::Runaway);
}

#[test]
fn a_study_that_would_not_fit_is_refused_with_its_size() {
    let mut scenario = Scenario::load("herd").unwrap();
    scenario.set("trials", "10000000").unwrap();
    scenario
        .set("background.cron", "{ policy = 'no-jitter' }")
        .unwrap();
    let error = scenario.study().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert_eq!(error.key(), Some("trials"));
    assert!(error.to_string().contains("GiB of memory"), "{error}");
}

#[test]
fn a_result_too_large_to_read_back_is_refused_before_it_runs() {
    let mut text = format!("{EVERY_SECOND}vary.seed = '1..20000'\n");
    for group in 0..100 {
        text += &format!("background.g{group} = {{ calls = 1, policy = 'no-jitter' }}\n");
    }
    for policy in 0..9 {
        text += &format!("policy.p{policy}.use = 'p'\n");
    }
    let error = Scenario::from_toml(&text).unwrap().study().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
    assert!(error.to_string().contains("can be read back"), "{error}");
}
