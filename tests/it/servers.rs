//! Limits together, scopes, bans and providers, on cases small enough to work out by hand.

use crate::support::*;

const ONE_TRY: &str = "workload = { clients = 4, calls = 20 }\npolicy.p.attempts = 1\nserver.limit.r = { burst = 3, rate = '1/s' }\n";

#[test]
fn scopes_and_replicas_multiply_the_counters() {
    for (settings, admitted) in [
        (&[][..], 3.0),
        (&["server.limit.r.scope=client"], 12.0),
        (&["server.limit.r.scope=key", "workload.keys=2"], 6.0),
        (&["server.replicas=5", "server.balance=round-robin"], 15.0),
    ] {
        assert_eq!(
            means(ONE_TRY, settings, ["succeeded", "status_429"]),
            [admitted, 20.0 - admitted]
        );
    }
}

#[test]
fn a_sticky_client_meets_only_its_own_replica() {
    // Four clients reach four of the ten replicas, each of which admits three calls.
    let replicas = "server.replicas=10";
    assert_eq!(
        means(ONE_TRY, &[replicas, "server.balance=sticky"], ["succeeded"]),
        [12.0]
    );
    assert_eq!(
        means(
            ONE_TRY,
            &[replicas, "server.balance=round-robin"],
            ["succeeded"]
        ),
        [20.0]
    );
}

#[test]
fn an_attempt_is_charged_only_if_it_passes_every_limit() {
    let scenario = "workload.calls = 10\npolicy.p.hint = {}\n[server.limit]
        quota = { kind = 'quota', limit = 10 }\nslow = { burst = 1, rate = '1/s' }";
    assert_eq!(means(scenario, &[], ["lost", "completion_s"]), [0.0, 9.0]);
    assert_eq!(
        means(
            scenario,
            &[
                "server.limit.quota.count_rejected=true",
                "policy.p.attempts=20"
            ],
            ["succeeded"]
        ),
        [1.0]
    );
}

#[test]
fn output_is_charged_after_the_answer_and_runs_into_debt() {
    let scenario = "workload = { calls = 5, cost.out = 100 }\npolicy.p.attempts = 1
        server = { service = '1s', limit.o = { unit = 'out', burst = 100, rate = '10/s', charge = 'after' } }";
    assert_eq!(means(scenario, &[], ["succeeded"]), [5.0]);
    let in_turn = [
        "workload.kind=batch",
        "workload.calls=2",
        "policy.p={ attempts = 2, hint = {} }",
        "workload.cost.out=300",
    ];
    // 200 in debt at 1 s; one token is back after 20.1 s, which is rounded up.
    assert_eq!(means(scenario, &in_turn, ["completion_s"]), [23.0]);
}

#[test]
fn a_call_that_can_never_fit_is_named_and_not_retried() {
    let scenario = "workload = { calls = 1000, cost.t.uniform = [1, 200] }\ncompare = 'retry-after'
        server.limit.t = { unit = 't', burst = 100, rate = '1M/s' }";
    let [too_large, lost] = means(scenario, &[], ["too_large", "lost"]);
    assert!(too_large == lost && (450.0..550.0).contains(&lost));
    assert!(
        Sandbox::with(scenario)
            .ok("run s.toml --trials 1")
            .contains("more than a limit can ever hold")
    );
}

#[test]
fn a_ban_lasts_its_time_unless_traffic_extends_it() {
    let scenario = "timing_noise = false\nworkload = { kind = 'periodic', every = '1s', duration = '30s' }\npolicy.p.attempts = 1
        server.limit.r = { burst = 1, rate = '1/20s' }\nserver.ban = { rejections = 3, window = '5s', duration = '25s', status = 403 }";
    let metrics = ["banned", "banned_s", "status_403", "succeeded"];
    assert_eq!(means(scenario, &[], metrics), [1.0, 25.0, 24.0, 2.0]);
    assert_eq!(
        means(scenario, &["server.ban.extend=on-attempt"], metrics),
        [1.0, 51.0, 26.0, 1.0]
    );
    assert_eq!(
        means(scenario, &["server.ban.window=2s"], ["banned"]),
        [0.0]
    );
}

#[test]
fn groups_that_start_together_share_the_burst_evenly() {
    let results = run(
        ONE_TRY,
        &[
            "trials=2000",
            "background.b={ calls = 40, policy.attempts = 1 }",
        ],
    );
    // Three of 60 calls are drawn without replacement, and 20 of the 60 are the workload's.
    let sd = (3.0 * (1.0 / 3.0) * (2.0 / 3.0) * 57.0 / 59.0f64).sqrt();
    assert_agrees(&results.rows()[0], "succeeded", Reference::exact(1.0, sd));
    assert_agrees(
        &results.rows()[0],
        "background.b.succeeded",
        Reference::exact(2.0, sd),
    );
}

#[test]
fn a_batch_and_a_timer_take_turns_at_being_first() {
    let scenario = "timing_noise = false\nworkload = { kind = 'batch', calls = 100, think = '1s' }\npolicy.p.attempts = 1\nserver.limit.r = { burst = 1, rate = '1/s' }
        background.cron = { kind = 'periodic', every = '1s', duration = '100s', policy.attempts = 1 }";
    let coin_tosses = Reference::exact(50.0, 100.0 * sd_of_share(0.5, 100.0));
    assert_agrees(&run(scenario, &[]).rows()[0], "succeeded", coin_tosses);
}

#[test]
fn fairness_is_jains_index() {
    assert_eq!(
        means(
            ONE_TRY,
            &["workload.calls=4", "server.limit.r.burst=1"],
            ["fairness"]
        ),
        [0.25]
    );
    assert_eq!(
        means(ONE_TRY, &["server.limit.r.scope=client"], ["fairness"]),
        [1.0]
    );
}

#[test]
fn the_floor_takes_the_limit_that_binds() {
    let sandbox = Sandbox::with(ONE_TRY);
    let tokens = "--set workload.cost.t=10 --set \"server.limit.t={ kind = 'fixed-window', unit = 't', limit = 50, window = '1m' }\"";
    assert_eq!(sandbox.json("run s.toml")["rows"][0]["floor_s"], 17.0);
    assert_eq!(
        sandbox.json(&format!("run s.toml {tokens}"))["rows"][0]["floor_s"],
        180.0
    );
    let service = "--set \"service.db.limit.r={ burst = 10, rate = '1/s' }\" --set \"server.depends_on=['db', 'db']\"";
    assert_eq!(
        sandbox.json(&format!("run s.toml {service}"))["rows"][0]["floor_s"],
        30.0
    );
}

#[test]
fn every_provider_runs_and_says_what_is_assumed() {
    for file in std::fs::read_dir("scenarios/presets/providers")
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(
            text.contains("Documented:") && text.contains("Assumed:"),
            "{name}"
        );
        let scenario =
            format!("workload.calls = 6000\npolicy.p.attempts = 1\nserver.use = '{name}'");
        let turned_away = if text.contains("connections =") {
            "status_connect"
        } else {
            "rejected"
        };
        let [succeeded, rejected] = means(&scenario, &[], ["succeeded", turned_away]);
        assert!(
            succeeded > 0.0 && rejected > 0.0 && succeeded + rejected == 6000.0,
            "{name}"
        );
    }
}
