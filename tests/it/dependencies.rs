//! Servers that do not block on a dependency, and dependencies that are optional.

use crate::support::{mean, means, run};

const AUTH: &str = "
    trials = 1
    workload.calls = 2000
    server = { workers = 2, service = '5ms', depends_on = 'auth' }
    service.auth.service = '15ms'
    policy.once.attempts = 1";

#[test]
fn the_floor_counts_a_worker_that_is_held() {
    // 1,000 calls for each worker, of 20 ms, or of 5 ms with the last call's 15 ms after them.
    for (blocking, seconds) in [("true", 20.0), ("false", 5.015)] {
        let results = run(AUTH, &[&format!("server.blocking={blocking}")]);
        let row = &results.rows()[0];
        assert!((mean(row, "completion_s") - seconds).abs() < 2e-3);
        assert!((row.floor_seconds().unwrap() - seconds).abs() < 1e-6);
    }
}

#[test]
fn a_slow_dependency_takes_no_worker_from_a_server_that_does_not_block() {
    let settings = [
        "workload={ kind = 'poisson', rate = '200/s', duration = '100s' }",
        "server.blocking=false",
        "service.auth.service=10s",
    ];
    let text = AUTH.replace("workload.calls = 2000", "");
    let [utilization, latency] = means(&text, &settings, ["utilization", "latency_mean_s"]);
    assert!((utilization - 0.5).abs() < 0.015, "{utilization}");
    assert!((10.005..10.01).contains(&latency), "{latency}");
}

#[test]
fn a_failed_optional_dependency_degrades_every_caller_above_it() {
    let text = "
        workload.calls = 2000
        server.depends_on = 'page'
        service.page.depends_on = [{ service = 'ads', optional = true }, 'db']
        service.ads.error_rate = '30%'
        service.db.error_rate = '10%'
        policy.once.attempts = 1";
    for fan_out in ["sequence", "parallel"] {
        let setting = format!("service.page.fan_out={fan_out}");
        let [lost, degraded, of_page] = means(
            text,
            &["trials=10", &setting],
            ["lost", "degraded", "services.page.degraded"],
        );
        assert!(
            (lost - 200.0).abs() < 15.0 && (degraded - 2000.0 * 0.9 * 0.3).abs() < 22.0,
            "{lost} {degraded}"
        );
        assert_eq!(degraded, of_page);
    }
}
