//! Figures that others published or measured. docs/validation.md names their sources.

use crate::support::*;

#[test]
fn the_herd() {
    let results = shipped("herd", &["trials=400"]);
    let [no_jitter, full, retry_after, paced, with_backoff] = results.rows() else { panic!("five rows") };
    let exact = &shipped("herd-retry-after", &[]).rows()[0].clone();
    for (row, rejected, seconds) in [(no_jitter, 295.0, 23.5), (exact, 360.0, 8.0), (paced, 0.0, 8.0)] {
        let ends = ["rejected", "completion_s"]
            .map(|metric| row.metric(metric).map(|all| [all.min, all.max]).unwrap());
        assert_eq!(ends, [[rejected; 2], [seconds; 2]]);
    }
    for (row, rejected, seconds) in
        [(full, 313.0, 12.2), (retry_after, 224.0, 8.7), (with_backoff, 215.0, 11.0)]
    {
        assert_agrees(row, "rejected", rejected, 400.0, 0.5);
        assert_agrees(row, "completion_s", seconds, 400.0, 0.05);
    }
    assert_eq!(mean(&shipped("herd-three-attempts", &[]).rows()[0], "lost"), 64.0);
}

#[test]
fn the_herd_against_nginx() {
    let scenario = "workload.clients = 100\nserver = { use = 'nginx', retry_after = '1s' }\n[policy]
        short = { use = 'full-jitter' }
        long = { use = 'full-jitter', backoff = { base = '1s', cap = '32s' } }
        hinted = { use = 'retry-after' }
        paced = { use = 'paced', pace.rate = '95%' }";
    let measured = [(310.0, 12.2), (243.0, 19.0), (223.0, 8.6), (0.0, 8.43)];
    for (row, (rejected, seconds)) in run(scenario, &[]).rows().iter().zip(measured) {
        assert_agrees(row, "rejected", rejected, 10.0, 0.5);
        // The real client's last round trip took some milliseconds.
        assert_agrees(row, "completion_s", seconds, 10.0, 0.05);
    }
}

#[test]
fn haproxy_stays_shut() {
    assert_eq!(mean(&shipped("counts-rejections", &["trials=5"]).rows()[0], "unfinished"), 80.0);
}

#[test]
fn aws_jitter_study() {
    let tables = [
        (10, [(51.1, 383), (50.8, 3556), (42.2, 714), (39.0, 466), (37.6, 446)]),
        (100, [(2424.0, 2033), (1849.0, 63799), (812.0, 6642), (796.0, 4948), (1001.0, 4681)]),
    ];
    for (clients, table) in tables {
        for (row, (attempts, millis)) in
            shipped("aws-jitter", &[&format!("workload.clients={clients}")]).rows().iter().zip(table)
        {
            assert_agrees(row, "attempts", attempts, 100.0, 0.05);
            assert_agrees(row, "completion_s", f64::from(millis) / 1e3, 100.0, 0.0005);
        }
    }
}

#[test]
fn retry_budget_study() {
    for (rate, table) in [
        (0.1, [(89.9, 100.0), (100.0, 111.0), (99.2, 110.2)]),
        (0.5, [(50.0, 100.0), (93.7, 187.8), (57.5, 114.2)]),
    ] {
        for (row, (success, load)) in
            shipped("retry-budgets", &[&format!("server.error_rate={rate}")]).rows().iter().zip(table)
        {
            assert_agrees(row, "success_rate", success / 100.0, 10.0, 0.0005);
            assert_agrees(row, "attempts_per_call", load / 100.0, 10.0, 0.0005);
        }
    }
}

#[test]
fn the_spike_collapses_about_two_trials_in_three() {
    let results = shipped("spike", &["trials=100"]);
    assert_agrees(&results.rows()[0], "collapsed", 27.0 / 40.0, 40.0, 0.0);
    assert!((0.5..0.9).contains(&mean(&results.rows()[0], "collapsed")));
    // None in 40 trials bounds the chance at 3/40.
    assert!(mean(&results.rows()[1], "collapsed") < 3.0 / 40.0);
}

#[test]
fn consul_study() {
    for (row, (seconds, peak)) in
        shipped("consul", &["trials=8"]).rows().iter().zip([(477.0, 1986.0), (220.0, 538.0)])
    {
        assert_agrees(row, "completion_s", seconds, 1.0, 0.5);
        assert_agrees(row, "peak_rate", peak, 1.0, 0.5);
    }
}

#[test]
fn the_metastable_service_drains_only_below_half_its_capacity() {
    let at =
        |rate: &str| shipped("metastable", &["trials=3", &format!("workload.rate={rate}")]).rows()[0].clone();
    let locked = at("280/s");
    assert_eq!(mean(&locked, "collapsed"), 1.0);
    // One attempt per call for 20 s, and two for the other 280.
    assert!((mean(&locked, "attempts_per_call") - (20.0 + 2.0 * 280.0) / 300.0).abs() < 0.01);
    assert!((mean(&locked, "succeeded") / (280.0 * 20.0) - 1.0).abs() < 0.03);
    assert_eq!([at("135/s"), at("155/s")].map(|row| mean(&row, "collapsed")), [0.0, 1.0]);
}
