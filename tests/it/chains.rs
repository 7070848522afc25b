//! Services that call services.

use crate::support::*;

#[test]
fn five_layers_of_three_attempts_make_243() {
    let scenario = "policy.p.attempts = 3\nserver.depends_on = 'b'
        service = { b.depends_on = 'c', c.depends_on = 'd', d.depends_on = 'e', e.error_rate = 1 }";
    let metrics = [
        "attempts",
        "services.b.attempts",
        "services.e.amplification",
    ];
    assert_eq!(means(scenario, &[], metrics), [3.0, 9.0, 243.0]);
    assert_eq!(
        means(scenario, &["service.d.policy.attempts=1"], metrics),
        [3.0, 9.0, 81.0]
    );
    Sandbox::with(scenario).refuses(
        "run s.toml --set service.e.depends_on=c",
        &["cycle: b → c → d → e → c"],
    );
}

const FAN: &str =
    "workload.calls = 2\npolicy.p.attempts = 1\nservice = { a.service = '2s', b.service = '3s' }
    server = { workers = 1, service = '1s', depends_on = ['a', 'b'], policy.attempts = 1 }\n";

#[test]
fn a_worker_is_held_while_its_dependencies_answer() {
    assert_eq!(means(FAN, &[], ["completion_s"]), [12.0]);
    let just_in_time = [
        "timing_noise=false",
        "workload={ kind = 'periodic', every = '8s', duration = '80s' }",
        "server.queue.size=0",
        "server.latency=9s",
        "service.b.latency=1s",
    ];
    assert_eq!(means(FAN, &just_in_time, ["lost"]), [0.0]);
    assert_eq!(
        means(FAN, &["server.fan_out=parallel"], ["completion_s"]),
        [8.0]
    );
    assert_eq!(
        means(
            FAN,
            &["service.a.error_rate=1"],
            ["status_503", "services.b.calls"]
        ),
        [2.0, 0.0]
    );
}

#[test]
fn a_deadline_or_a_cancellation_passes_down_the_chain() {
    let timeout = "policy.p.timeout=2s";
    assert_eq!(means(FAN, &[timeout], ["services.b.calls"]), [2.0]);
    assert_eq!(
        means(
            FAN,
            &[timeout, "server.respect_deadline=true"],
            ["services.b.calls", "services.a.timeouts"]
        ),
        [0.0, 1.0]
    );
    assert_eq!(
        means(
            FAN,
            &[timeout, "server.cancel=true"],
            ["services.b.calls", "services.a.cancelled"]
        ),
        [0.0, 1.0]
    );
}

/// Layers of services, each of which calls the next `calls` times.
fn fan_out(layers: usize, calls: usize) -> String {
    let mut text =
        "trials = 1\npolicy.p = { attempts = 2, timeout = '1s', deadline = '5s' }\n[server]\n"
            .to_owned();
    for layer in 1..=layers {
        let name = format!("s{layer}");
        text += &format!("depends_on = {:?}\n[service.{name}]\n", vec![&name; calls]);
    }
    text
}

#[test]
fn a_wide_fan_out_that_takes_no_time_runs_to_its_end() {
    for order in ["sequence", "parallel"] {
        let settings = [
            format!("server.fan_out={order}"),
            format!("service.s1.fan_out={order}"),
        ];
        let figures = means(
            &fan_out(2, 100),
            &[&settings[0], &settings[1]],
            ["succeeded", "services.s2.attempts"],
        );
        assert_eq!(figures, [1.0, 10_000.0], "{order}");
    }
}

#[test]
fn a_timeout_cancels_down_the_deepest_chain() {
    let mut settings = vec![
        "server.cancel=true".to_owned(),
        "service.s32.service=1h".to_owned(),
        "policy.p.attempts=1".to_owned(),
    ];
    for layer in 1..32 {
        settings.push(format!("service.s{layer}.cancel=true"));
        settings.push(format!("service.s{layer}.policy={{ attempts = 1 }}"));
    }
    settings.push("server.policy={ attempts = 1 }".to_owned());
    let settings: Vec<&str> = settings.iter().map(String::as_str).collect();
    let metrics = ["timeouts", "services.s32.cancelled", "completion_s"];
    assert_eq!(means(&fan_out(32, 1), &settings, metrics), [1.0, 1.0, 1.0]);
}

#[test]
fn nothing_reaches_a_service_that_nothing_calls() {
    let scenario = "compare = 'no-jitter'\nworkload.clients = 100\nserver.limit.r = { burst = 20, rate = '10/s' }\n[service.db]";
    let metrics = ["attempts", "services.db.attempts", "services.db.calls"];
    assert_eq!(means(scenario, &[], metrics), [395.0, 0.0, 0.0]);
}

const WRITES_THROUGH_A_GATEWAY: &str = "
    trials = 10
    workload = { kind = 'poisson', rate = '50/s', duration = '20s', write = true }
    server = { depends_on = 'checkout', policy = { attempts = 3, timeout = '100ms' } }
    service.checkout.service.exponential = '100ms'
    policy.app.attempts = 1";

#[test]
fn a_gateway_that_retries_a_write_duplicates_it() {
    let results = run(WRITES_THROUGH_A_GATEWAY, &[]);
    // A first attempt outlasts its timeout with chance 1/e, and is then served as well as its retry.
    let expected = 1000.0 / std::f64::consts::E;
    for metric in ["duplicates", "services.checkout.duplicates"] {
        assert_agrees(
            &results.rows()[0],
            metric,
            Reference::exact(expected, expected.sqrt()),
        );
    }
}

#[test]
fn a_key_or_a_rule_against_retrying_protects_a_write_along_a_chain() {
    for setting in [
        "server.policy.never_retry_writes=true",
        "server.policy.idempotency_key=true",
        "policy.app.idempotency_key=true",
    ] {
        assert_eq!(
            means(WRITES_THROUGH_A_GATEWAY, &[setting], ["duplicates"]),
            [0.0],
            "{setting}"
        );
    }
}

#[test]
fn calling_one_service_twice_is_no_duplicate() {
    let settings = [
        "server.depends_on=['checkout', 'checkout']",
        "service.checkout.service=1ms",
    ];
    assert_eq!(
        means(WRITES_THROUGH_A_GATEWAY, &settings, ["duplicates"]),
        [0.0]
    );
}
