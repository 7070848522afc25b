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
