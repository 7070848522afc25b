//! Figures that others published or measured. docs/reference/validation.md names their sources.
//!
//! Where a source gives no spread between trials, it comes from `benches/naive_spreads.py`.

use crate::support::*;

#[test]
fn the_herd() {
    let results = shipped("herd", &["trials=400"]);
    let [no_jitter, full, retry_after, paced, with_backoff] = results.rows() else {
        panic!("five rows")
    };
    let exact = &shipped("herd-retry-after", &[]).rows()[0].clone();
    for (row, rejected, seconds) in [
        (no_jitter, 295.0, 23.5),
        (exact, 360.0, 8.0),
        (paced, 0.0, 8.0),
    ] {
        let ends = ["rejected", "completion_s"]
            .map(|metric| row.metric(metric).map(|all| [all.min, all.max]).unwrap());
        assert_eq!(ends, [[rejected; 2], [seconds; 2]]);
    }
    // The independent model gives each mean with the range that holds 95% of its 400 trials.
    let from_range =
        |mean: f64, low: f64, high: f64| Reference::sampled(mean, (high - low) / 3.92, 400.0);
    for (row, rejected, seconds) in [
        (
            full,
            from_range(313.0, 304.0, 322.0),
            from_range(12.2, 10.5, 13.6),
        ),
        (
            retry_after,
            from_range(224.0, 219.0, 230.0),
            from_range(8.7, 8.1, 9.5),
        ),
        (
            with_backoff,
            from_range(215.0, 211.0, 218.0),
            from_range(11.0, 9.5, 14.4),
        ),
    ] {
        assert_agrees(row, "rejected", rejected.within(0.5));
        assert_agrees(row, "completion_s", seconds.within(0.05));
    }
    assert_eq!(
        mean(&shipped("herd-three-attempts", &[]).rows()[0], "lost"),
        64.0
    );
}

#[test]
fn the_herd_against_nginx() {
    let scenario =
        "workload.clients = 100\nserver = { use = 'nginx', retry_after = '1s' }\n[policy]
        short = { use = 'full-jitter' }
        long = { use = 'full-jitter', backoff = { base = '1s', cap = '32s' } }
        hinted = { use = 'retry-after' }
        paced = { use = 'paced', pace.rate = '95%' }";
    let of_runs = |mean, sd| Reference::sampled(mean, sd, 20.0);
    let measured = [
        (of_runs(310.1, 3.4), of_runs(12.19, 0.84)),
        (of_runs(242.6, 5.3), of_runs(19.01, 6.1)),
        (of_runs(223.3, 3.2), of_runs(8.61, 0.54)),
        (
            Reference::sampled(0.0, 0.0, 10.0),
            Reference::sampled(8.43, 0.003, 10.0),
        ),
    ];
    for (row, (rejected, seconds)) in run(scenario, &[]).rows().iter().zip(measured) {
        assert_agrees(row, "rejected", rejected.within(0.5));
        // The real client's last round trip took some milliseconds.
        assert_agrees(row, "completion_s", seconds.within(0.05));
    }
}

#[test]
fn haproxy_stays_shut() {
    assert_eq!(
        mean(
            &shipped("counts-rejections", &["trials=5"]).rows()[0],
            "unfinished"
        ),
        80.0
    );
}

#[test]
fn aws_jitter_study() {
    let attempts = |mean, sd| Reference::sampled(mean, sd, 100.0).within(0.05);
    let seconds = |mean, sd| Reference::sampled(mean, sd, 100.0).within(0.0005);
    let of_ten = [
        (attempts(51.1, 4.1), seconds(0.383, 0.035)),
        (attempts(50.8, 3.8), seconds(3.556, 1.2)),
        (attempts(42.2, 2.6), seconds(0.714, 0.2)),
        (attempts(39.0, 2.1), seconds(0.466, 0.1)),
        (attempts(37.6, 2.3), seconds(0.446, 0.083)),
    ];
    let of_a_hundred = [
        (attempts(2424.0, 33.0), seconds(2.033, 0.044)),
        (attempts(1849.0, 57.0), seconds(63.799, 3.8)),
        (attempts(812.0, 8.1), seconds(6.642, 0.66)),
        (attempts(796.0, 6.9), seconds(4.948, 0.58)),
        (attempts(1001.0, 29.0), seconds(4.681, 0.68)),
    ];
    for (clients, table) in [(10, of_ten), (100, of_a_hundred)] {
        let results = shipped("aws-jitter", &[&format!("workload.clients={clients}")]);
        for (row, (attempts, seconds)) in results.rows().iter().zip(table) {
            assert_agrees(row, "attempts", attempts);
            assert_agrees(row, "completion_s", seconds);
        }
    }
}

#[test]
fn retry_budget_study() {
    const CALLS: f64 = 10_000.0;
    let published = |mean, sd| Reference::sampled(mean, sd, 10.0).within(0.0005);
    // With a fixed number of attempts, calls are independent and the spread has a closed form.
    let fixed = |error_rate: f64, most: i32, success: f64, load: f64| {
        let success_sd = sd_of_share(error_rate.powi(most), CALLS);
        let (_, attempts_sd) = attempts_of_a_call(error_rate, most);
        (
            published(success, success_sd),
            published(load, attempts_sd / CALLS.sqrt()),
        )
    };
    let at_a_tenth = [
        fixed(0.1, 1, 0.899, 1.0),
        fixed(0.1, 4, 1.0, 1.110),
        (published(0.992, 0.0015), published(1.102, 0.0026)),
    ];
    let at_a_half = [
        fixed(0.5, 1, 0.5, 1.0),
        fixed(0.5, 4, 0.937, 1.878),
        (published(0.575, 0.0051), published(1.142, 0.00053)),
    ];
    for (error_rate, table) in [(0.1, at_a_tenth), (0.5, at_a_half)] {
        let results = shipped(
            "retry-budgets",
            &[&format!("server.error_rate={error_rate}")],
        );
        for (row, (success, load)) in results.rows().iter().zip(table) {
            assert_agrees(row, "success_rate", success);
            assert_agrees(row, "attempts_per_call", load);
        }
    }
}

#[test]
fn the_spike_collapses_about_two_trials_in_three() {
    let results = shipped("spike", &["trials=100"]);
    let published = Reference::sampled(27.0 / 40.0, sd_of_share(27.0 / 40.0, 1.0), 40.0);
    assert_agrees(&results.rows()[0], "collapsed", published);
    assert!((0.5..0.9).contains(&mean(&results.rows()[0], "collapsed")));
    // None in 40 trials bounds the chance at 3/40.
    assert!(mean(&results.rows()[1], "collapsed") < 3.0 / 40.0);
}

#[test]
fn consul_study() {
    let one_trial = |value, sd| Reference::sampled(value, sd, 1.0).within(0.5);
    let published = [
        (one_trial(477.0, 3.4), one_trial(1986.0, 23.0)),
        (one_trial(220.0, 0.2), one_trial(538.0, 11.0)),
    ];
    for (row, (seconds, peak)) in shipped("consul", &["trials=8"])
        .rows()
        .iter()
        .zip(published)
    {
        assert_agrees(row, "completion_s", seconds);
        assert_agrees(row, "peak_rate", peak);
    }
}

#[test]
fn the_metastable_service_drains_only_below_half_its_capacity() {
    let at = |rate: &str| {
        shipped(
            "metastable",
            &["trials=3", &format!("workload.rate={rate}")],
        )
        .rows()[0]
            .clone()
    };
    let locked = at("280/s");
    assert_eq!(mean(&locked, "collapsed"), 1.0);
    // One attempt per call for 20 s, and two for the other 280.
    assert!((mean(&locked, "attempts_per_call") - (20.0 + 2.0 * 280.0) / 300.0).abs() < 0.01);
    assert!((mean(&locked, "succeeded") / (280.0 * 20.0) - 1.0).abs() < 0.03);
    assert_eq!(
        [at("135/s"), at("155/s")].map(|row| mean(&row, "collapsed")),
        [0.0, 1.0]
    );
}
