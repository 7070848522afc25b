//! Charts over time, and the data behind them.

use std::collections::HashMap;

use retrystorm::{Outcome, Recordings, Results, RowChoice, Runner};

use crate::charts::{chart, texts};
use crate::support::{Sandbox, run};

const GATEWAY: &str = "
    trials = 1
    workload = { kind = 'poisson', rate = '20/s', duration = '40s', cost.tokens = 10 }
    background.cron = { kind = 'periodic', clients = 5, every = '1s', duration = '40s', policy.attempts = 1 }
    policy.p = { attempts = 3, backoff = { base = '100ms', jitter = 'full' } }
    [server]
    depends_on = 'db'
    limit.tpm = { unit = 'tokens', burst = 500, rate = '300/s' }
    [service.db]
    workers = 2
    service = '40ms'
    fault.failover = { from = '10s', to = '15s' }";

fn recordings(results: &Results) -> Recordings {
    results
        .recordings(&RowChoice::default(), &Runner::new())
        .unwrap()
}

fn words(sandbox: &Sandbox, name: &str) -> String {
    texts(&sandbox.read(&format!("out/{name}.svg"))).join(" ")
}

#[test]
fn a_retry_cycle_draws_no_wave_of_another_length() {
    for cycle in [7.0, 15.0, 23.0, 31.0, 47.0, 2.9] {
        let text = format!(
            "trials = 1
            horizon = '30m'
            workload.clients = 50
            server.error_rate = 1
            policy.p.backoff = {{ kind = 'constant', base = '{cycle}s' }}"
        );
        let recordings = recordings(&run(&text, &[]));
        let timeline = &recordings.rows[0].recordings[0].timeline;
        let rates = timeline.rates(timeline.attempts(Outcome::Failed));
        let step = timeline.step_seconds();
        // Whatever is drawn must average out over a few true cycles. A longer wave would not.
        let stretch = (3.0 * cycle / step).round() as usize;
        for rates in rates[20..(1_790.0 / step) as usize].windows(stretch) {
            let mean = rates.iter().sum::<f64>() / stretch as f64;
            assert!(
                (mean * cycle / 50.0 - 1.0).abs() < 0.04,
                "cycle {cycle}: {mean}"
            );
        }
        assert_eq!(timeline.peaks().iter().max(), Some(&50));
    }
}

#[test]
fn a_long_chart_still_shows_the_busiest_second() {
    let sandbox = Sandbox::with(
        "horizon = '30m'\nworkload.clients = 50\nserver.error_rate = 1\npolicy.p.backoff = { kind = 'constant', base = '15s' }",
    );
    sandbox.ok("run s.toml --trials 1 --chart attempts --out out");
    let words = words(&sandbox, "attempts");
    assert!(
        words.contains("busiest second") && words.contains("peak 50/s"),
        "{words}"
    );
}

#[test]
fn the_timeline_adds_up_to_its_trial() {
    let sandbox = Sandbox::with(&GATEWAY.replace("to = '15s'", "to = '15s', share = 0.5"));
    // Without a trigger, the timeline runs until the last call has ended.
    let row = &sandbox.json("run s.toml --set service.db.fault.failover.from=1h --set service.db.fault.failover.to=2h --set service.db.error_rate=0.3 --chart load --out out")["rows"][0];
    let text = sandbox.read("out/timeline.csv");
    let records = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let records: Vec<HashMap<String, String>> = records.map(Result::unwrap).collect();
    let column = |name: &str| -> Vec<f64> {
        records
            .iter()
            .filter_map(|record| record[name].parse().ok())
            .collect()
    };
    for (name, metrics, metric) in [
        ("calls", &row["metrics"], "calls"),
        ("succeeded", &row["metrics"], "succeeded"),
        ("attempts", &row["metrics"], "attempts"),
        ("rejected", &row["metrics"], "rejected"),
        ("errors", &row["metrics"], "errors"),
        (
            "background_attempts",
            &row["background"]["cron"]["metrics"],
            "attempts",
        ),
        (
            "services.db.arrivals",
            &row["services"]["db"]["metrics"],
            "attempts",
        ),
    ] {
        assert_eq!(
            metrics[metric]["mean"],
            column(name).iter().sum::<f64>(),
            "{name}"
        );
    }
}

#[test]
fn gauges_follow_the_arithmetic_of_a_bucket_and_a_worker() {
    let text = "
        trials = 1
        workload = { kind = 'periodic', clients = 8, every = '10s', duration = '40s' }
        server = { workers = 4, service = '1s', limit.r = { burst = 10, rate = '1/s' } }
        policy.p.attempts = 1";
    for settings in [&[][..], &["server.service=0"]] {
        let recordings = recordings(&run(text, settings));
        let timeline = &recordings.rows[0].recordings[0].timeline;
        let step = |seconds: f64| (seconds / timeline.step_seconds()).round() as usize;
        let server = &timeline.nodes()[0];
        let left = [0.0, 3.0, 9.0, 10.0].map(|time| server.limits[0].left[step(time)]);
        assert_eq!(left, [[2, 10], [5, 5], [10, 10], [2, 10]]);
        let busy = if settings.is_empty() { 1.0 } else { 0.0 };
        assert_eq!(
            [1.5, 5.0, 11.5].map(|time| server.utilization[step(time)]),
            [busy, 0.0, busy]
        );
    }
}

#[test]
fn success_and_latency_are_those_of_the_calls_that_start_in_each_window() {
    let text = "
        trials = 1
        workload = { kind = 'periodic', every = '1s', duration = '60s' }
        timing_noise = false
        server.fault.down = { from = '10s', to = '20s' }
        policy.p = { attempts = 2, backoff = { kind = 'constant', base = '5s' } }";
    let recordings = recordings(&run(text, &[]));
    let outcomes = recordings.rows[0].recordings[0].timeline.outcomes();
    let at = |second: usize| {
        (
            outcomes[second].success_rate,
            outcomes[second].latency_p99_s,
        )
    };
    assert_eq!(
        [5, 12, 17].map(at),
        [
            (Some(1.0), Some(0.0)),
            (Some(0.0), None),
            (Some(1.0), Some(5.0))
        ]
    );
}

#[test]
fn time_charts_name_faults_and_show_background_services_and_limits() {
    let sandbox = Sandbox::with(GATEWAY);
    sandbox.ok("run s.toml --out out");
    for (name, expected) in [
        (
            "attempts",
            &["background traffic", "capacity", "db: failover"][..],
        ),
        ("load", &["background traffic", "capacity", "db: failover"]),
        ("success", &["Success rate", "p99 latency", "db: failover"]),
        ("services", &["server", "db", "utilisation"]),
        ("limits", &["tpm", "tokens left"]),
    ] {
        let words = words(&sandbox, name);
        assert!(
            expected.iter().all(|word| words.contains(word)),
            "{name}: {words}"
        );
    }
}

#[test]
fn a_collapsed_example_says_how_rare_it_is() {
    let sandbox = Sandbox::new();
    let result = sandbox.json("run spike --policy immediate --trials 20 --chart load --out out");
    let collapses = result["rows"][0]["metrics"]["collapsed"]["mean"]
        .as_f64()
        .unwrap()
        * 20.0;
    assert!(words(&sandbox, "load").contains(&format!("collapses ({collapses:.0} of 20 do)")));
}

#[test]
fn a_large_sweep_gets_time_charts_at_chosen_points() {
    let flags = "herd --policy no-jitter,paced --vary workload.clients=30..100:10 --chart attempts";
    let words = |more: &str| texts(&chart(&format!("{flags} {more}"), "attempts")).join(" ");
    assert!(words("").contains("At clients = 100."));
    assert!(words("--chart-at clients=40").contains("At clients = 40."));
    assert!(
        words("--chart-at clients=40 --chart-at workload.clients=40").contains("At clients = 40.")
    );
    assert!(words("--chart-at clients=40 --chart-at clients=60").contains("paced at clients = 60"));
    Sandbox::new().refuses(
        &format!("run {flags} --chart-at clients=45 --out out"),
        &["45", "40"],
    );
}

#[test]
fn a_brief_row_is_not_flattened_by_a_long_one() {
    let text = "
        workload.calls = 100
        server = { error_rate = 0.3, latency.exponential = '10ms' }
        policy.fast = { attempts = 3, backoff = { base = '1ms', jitter = 'full' } }
        policy.slow = { attempts = 3, backoff = { base = '10m' } }";
    let sandbox = Sandbox::with(text);
    sandbox.ok("run s.toml --trials 5 --chart attempts,completed,comparison --out out");
    let attempts = words(&sandbox, "attempts");
    assert!(
        attempts.contains("time (ms)")
            && attempts.contains("time (min)")
            && attempts.contains("own scale")
    );
    assert!(words(&sandbox, "completed").contains("time (s), log"));
    // Within one panel there is one unit.
    let comparison = words(&sandbox, "comparison");
    assert!(
        comparison.contains("30.0 min") && !comparison.contains(" ms"),
        "{comparison}"
    );
}
