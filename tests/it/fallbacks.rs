//! Calls that go on at another provider.

use crate::support::{Reference, Sandbox, assert_agrees, mean, means, run, sd_of_share};

const QUOTAS: &str = "
    workload = { calls = 100, cost.tokens = 7 }
    server.limit.q = { kind = 'quota', limit = 10 }
    service.second.limit.q = { kind = 'quota', limit = 20 }
    service.third.limit.q = { kind = 'quota', limit = 30, status = 403 }
    policy.p = { attempts = 2, fallback.to = ['second', 'third'] }";

#[test]
fn each_provider_of_a_chain_gets_what_the_one_before_gave_up_on() {
    let at_each = |metric: &str| {
        let names =
            ["server", "services.second", "services.third"].map(|name| format!("{name}.{metric}"));
        means(QUOTAS, &[], names.each_ref().map(String::as_str))
    };
    assert_eq!(at_each("calls"), [100.0, 90.0, 70.0]);
    assert_eq!(at_each("succeeded"), [10.0, 20.0, 30.0]);
    // A 403 is not retried.
    assert_eq!(at_each("rejected"), [180.0, 140.0, 40.0]);
    assert_eq!(at_each("cost.tokens.spent"), [70.0, 140.0, 210.0]);
    assert_eq!(
        means(QUOTAS, &[], ["calls", "lost", "rejected", "status_403"]),
        [100.0, 40.0, 360.0, 40.0]
    );
}

#[test]
fn a_chain_can_be_written_in_three_ways() {
    for chain in [
        "[{ to = 'second' }, { to = 'third' }]",
        "{ to = 'second', policy = { attempts = 2, fallback.to = 'third' } }",
    ] {
        let settings = [
            "policy.p.fallback=false",
            &format!("policy.p.fallback={chain}"),
        ];
        assert_eq!(
            means(QUOTAS, &settings, ["lost", "rejected"]),
            [40.0, 360.0]
        );
    }
}

#[test]
fn only_the_listed_answers_fall_back() {
    assert_eq!(
        means(
            QUOTAS,
            &["policy.p.fallback.on=['5xx']"],
            ["lost", "services.second.calls"]
        ),
        [90.0, 0.0]
    );
}

#[test]
fn a_call_is_lost_only_if_every_attempt_at_every_provider_fails() {
    let text = "trials = 50
        workload.calls = 1000
        server.error_rate = 0.7
        service.second.error_rate = 0.6
        policy.p = { attempts = 2, fallback = { to = 'second', policy.attempts = 3 } }";
    let success = 1.0 - 0.7f64.powi(2) * 0.6f64.powi(3);
    assert_agrees(
        &run(text, &[]).rows()[0],
        "success_rate",
        Reference::exact(success, sd_of_share(success, 1000.0)),
    );
}

#[test]
fn new_calls_leave_a_failed_provider_alone_while_it_cools() {
    let text = "workload = { kind = 'periodic', every = '5s', duration = '10m' }
        server = { service = '100ms', error_rate = 1, error_status = 429 }
        service.second.service = '100ms'
        policy.router = { attempts = 1, fallback = { to = 'second', on = [429], cool_for = '15s' } }";
    // A failure at 0.1 s sends the calls at 5, 10 and 15 s straight on, so one in four tries the server.
    assert_eq!(
        means(text, &[], ["lost", "server.calls", "services.second.calls"]),
        [0.0, 30.0, 120.0]
    );
    assert_eq!(
        means(
            text,
            &["policy.router.fallback.cool_for=0s"],
            ["server.calls"]
        ),
        [120.0]
    );
    assert_eq!(
        means(text, &["service.second.error_rate=1"], ["lost", "attempts"]),
        [120.0, 150.0]
    );
}

#[test]
fn the_deadline_and_the_semaphore_cover_the_whole_call() {
    let text = "workload.calls = 3
        server = { service = '2s', error_rate = 1 }
        service.second.service = '2s'
        policy.p = { attempts = 1, concurrency = { limit = 1, hold = 'call' }, fallback.to = 'second' }";
    assert_eq!(means(text, &[], ["succeeded", "completion_s"]), [3.0, 12.0]);
    assert_eq!(
        means(
            text,
            &["policy.p.deadline=3s"],
            ["succeeded", "completion_s"]
        ),
        [0.0, 9.0]
    );
}

#[test]
fn a_pacer_that_gives_up_spills_calls_to_the_next_provider() {
    let text = "workload.calls = 30
        server.limit.r = { burst = 10, rate = '1/h' }
        service.second.limit.r = { burst = 15, rate = '1/h' }
        policy.p = { pace = { rate = '100%', max_wait = '1s' }, fallback.to = 'second' }";
    assert_eq!(
        means(
            text,
            &[],
            ["server.attempts", "services.second.attempts", "rejected"]
        ),
        [10.0, 15.0, 0.0]
    );
}

#[test]
fn a_write_that_times_out_takes_effect_at_both_providers() {
    let text = "workload = { calls = 5, write = true }
        server.service = '2s'
        service.second = {}
        policy.p = { attempts = 2, timeout = '1s', idempotency_key = true, fallback.to = 'second' }";
    assert_eq!(means(text, &[], ["duplicates"]), [5.0]);
    assert_eq!(
        means(text, &["policy.p.fallback=false"], ["duplicates"]),
        [0.0]
    );
}

#[test]
fn a_gateway_falls_back_from_a_dependency() {
    let text = "workload.calls = 50
        server = { depends_on = 'first', policy = { attempts = 1, fallback.to = 'second' } }
        service.first.limit.q = { kind = 'quota', limit = 20 }
        service.second = {}
        policy.p.attempts = 3";
    let metrics = [
        "lost",
        "attempts",
        "services.first.calls",
        "services.first.lost",
        "services.second.calls",
    ];
    assert_eq!(means(text, &[], metrics), [0.0, 50.0, 50.0, 30.0, 30.0]);
    Sandbox::with(text).says(
        "explain s.toml",
        &["3 attempts at first; 3 attempts at second"],
    );
}

#[test]
fn a_row_with_no_fallback_has_the_same_figures_beside_one_that_has() {
    let text = "trials = 5
        workload.calls = 60
        server.limit.r = { burst = 10, rate = '5/s' }
        service.second = {}
        policy.plain.use = 'openai'";
    let alone = run(text, &[]);
    let beside = run(
        &format!("{text}\npolicy.other = {{ attempts = 1, fallback.to = 'second' }}"),
        &[],
    );
    for metric in ["attempts", "lost", "completion_s"] {
        assert_eq!(
            mean(&beside.rows()[0], metric),
            mean(&alone.rows()[0], metric)
        );
        assert_eq!(
            mean(&beside.rows()[0], &format!("server.{metric}")),
            mean(&alone.rows()[0], metric)
        );
    }
}

#[test]
fn reports_name_each_provider_and_survive_saving() {
    let sandbox = Sandbox::with(&format!("trials = 2\n{QUOTAS}"));
    sandbox.says(
        "run s.toml --details --out out --require 'services.third.cost.tokens.spent <= 210'",
        &["p third 70 30 70 40 210"],
    );
    sandbox.says(
        "report out/result.json --details",
        &["p server 100 10 190 180 70"],
    );
    sandbox.says(
        "explain s.toml",
        &["to second, then third", "2 attempts at third"],
    );
    sandbox.says(
        "trace s.toml --call 99",
        &["workload → second → third", "falling back"],
    );
}

#[test]
fn a_fallback_that_cannot_work_is_named() {
    let sandbox = Sandbox::with(QUOTAS);
    sandbox.refuses(
        "run s.toml --set policy.p.fallback.to=secnd",
        &["fallback.to", "did you mean `second`"],
    );
    sandbox.refuses(
        "run s.toml --set \"policy.p.fallback.to=['second', 'second']\"",
        &["cycle"],
    );
    sandbox.refuses(
        "run s.toml --set service.second.depends_on=third --set \"service.second.policy={ attempts = 1, fallback.to = 'second' }\"",
        &["service.second.depends_on", "cycle"],
    );
    sandbox.says(
        "run s.toml --trials 1 --set horizon=9s --set policy.p.attempts=unlimited --set policy.p.backoff.base=1s",
        &["falls back only when it gives up"],
    );
}

#[test]
fn a_second_provider_changes_neither_the_costs_nor_the_pace_at_the_first() {
    let scenario = "workload = { calls = 100, cost.reserved_tokens = 16000 }
        server = { use = 'openai', service = '20s', default_cost.tokens = 500 }
        service.second.use = 'bedrock'
        policy.p = { use = 'paced', attempts = 3, fallback.to = 'second' }";
    // The burst covers 30,000 of the 50,000 tokens, and the rest come at 500 a second.
    assert_eq!(means(scenario, &[], ["completion_s"]), [40.0 + 20.0]);
}
