//! Charges that reserve and then refund, and service time that grows with a cost.

use crate::support::*;

/// A query reserves 12 points and costs 3.
const QUERIES: &str = "
    workload = { calls = 2000, cost.points = 3 }
    [server]
    service = '200ms'
    retry_after = 'none'
    limit.points = { unit = 'points', burst = 1000, rate = '50/s', charge = 'reserve', reserve = 12 }
    [policy.p]
    backoff = { kind = 'constant', base = '1s', jitter = 'full' }";

#[test]
fn the_reservation_bounds_a_burst_and_the_true_cost_bounds_the_rate() {
    let [at_once] = means(QUERIES, &["policy.p.attempts=1"], ["succeeded"]);
    assert_eq!(at_once, (1000.0_f64 / 12.0).floor());
    let [lost, completion] = means(QUERIES, &[], ["lost", "completion_s"]);
    let least = (2000.0 * 3.0 - 1000.0) / 50.0;
    assert_eq!(lost, 0.0);
    assert!((least..least + 5.0).contains(&completion), "{completion}");
    assert_eq!(
        run(QUERIES, &["trials=1"]).rows()[0].floor_seconds(),
        Some(least + 0.2)
    );
}

#[test]
fn a_reservation_may_be_a_unit_of_the_cost() {
    let settings = [
        "policy.p.attempts=1",
        "workload.cost.most=40",
        "server.limit.points.reserve=most",
    ];
    assert_eq!(means(QUERIES, &settings, ["succeeded"]), [25.0]);
    let results = run(QUERIES, &settings);
    assert!(
        !results.warnings().concat().contains("workload.cost"),
        "the unit is in use"
    );
}

#[test]
fn a_cost_past_its_reservation_is_owed_and_an_unserved_attempt_owes_nothing() {
    let in_turn = "
        workload = { kind = 'batch', calls = 10, workers = 1, cost.t = 30 }
        server.service = '1s'
        server.limit.t = { kind = 'quota', unit = 't', limit = 100, charge = 'reserve', reserve = 10 }
        policy.p.attempts = 1";
    // 100, 70, 40 and 10 are each enough to reserve 10.
    assert_eq!(means(in_turn, &[], ["succeeded"]), [4.0]);
    // One is served, and the rest are shed in turn, each getting its 10 back.
    let shed = [
        "workload.workers=10",
        "workload.calls=50",
        "server.workers=1",
        "server.queue.size=0",
    ];
    assert_eq!(
        means(in_turn, &shed, ["status_503", "rejected"]),
        [49.0, 0.0]
    );
}

#[test]
fn a_mirroring_pacer_reserves_as_the_server_does() {
    let [rejected, completion] = means(
        QUERIES,
        &["policy.p.pace.rate=100%"],
        ["rejected", "completion_s"],
    );
    assert_eq!(rejected, 0.0);
    assert!(completion < 105.0, "{completion}");
}

#[test]
fn a_reservation_is_checked() {
    let sandbox = Sandbox::with(QUERIES);
    for (setting, words) in [
        ("charge=before", "`reserve` needs `charge = \"reserve\"`"),
        ("reserve=false", "needs `reserve`"),
        ("reserve=2000", "more than the 1000"),
        ("reserve=max_tokens", "server.limit.points.reserve"),
        ("count_rejected=true", "contradicts `charge = \"reserve\"`"),
    ] {
        sandbox.refuses(
            &format!("run s.toml --set server.limit.points.{setting}"),
            &[words],
        );
    }
}

#[test]
fn service_time_grows_with_the_cost() {
    let streams = "
        workload = { kind = 'batch', calls = 10, workers = 2, cost.output_tokens = 150 }
        server = { service = '500ms', service_per.output_tokens = '20ms' }
        policy.p = {}";
    let each = 0.5 + 150.0 * 0.02;
    let results = run(streams, &["trials=1"]);
    let row = &results.rows()[0];
    assert_eq!(mean(row, "latency_mean_s"), each);
    assert_eq!(mean(row, "completion_s"), 5.0 * each);
    assert_eq!(row.floor_seconds(), Some(5.0 * each));
    assert!(results.warnings().is_empty());

    let drawn = run(
        streams,
        &[
            "trials=400",
            "workload.cost.output_tokens={ uniform = [0, 300] }",
        ],
    );
    let sd = 0.02 * 300.0 / (12.0_f64 * 10.0).sqrt();
    assert_agrees(
        &drawn.rows()[0],
        "latency_mean_s",
        Reference::exact(each, sd),
    );
    Sandbox::with(streams).refuses(
        "run s.toml --set server.service_per.ouput_tokens=1s",
        &["server.service_per.ouput_tokens", "output_tokens"],
    );
}

#[test]
fn a_write_may_cost_more_than_a_read() {
    let points = "
        workload.calls = 100
        server = { default_cost.points = 1, write_cost.points = 5, limit.points = { kind = 'quota', unit = 'points', limit = 50 } }
        policy.p.attempts = 1";
    assert_eq!(means(points, &[], ["succeeded"]), [50.0]);
    assert_eq!(
        means(points, &["workload.write=true"], ["succeeded"]),
        [10.0]
    );
    assert_eq!(
        means(
            points,
            &["workload.write=true", "workload.cost.points=2"],
            ["succeeded"]
        ),
        [25.0]
    );
}
