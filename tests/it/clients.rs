//! Policy blocks, on cases small enough to work out by hand.

use crate::support::*;

const DEAD: &str = "server.error_rate = 1\npolicy.p.backoff = { kind = 'constant', base = '4s' }\n";
const HERD: &str = "workload = { clients = 4, calls = 40 }\nserver.limit.r = { burst = 2, rate = '1/s' }\npolicy.p.hint = {}\n";

#[test]
fn each_way_to_check_a_deadline() {
    // Attempts take 1 s, and begin at 0, 5, 10 and so on.
    for (check, deadline, expected) in [
        ("early", "8s", [2.0, 6.0, 0.0]),
        ("interrupt", "8s", [2.0, 8.0, 0.0]),
        ("after-failure", "8s", [3.0, 11.0, 0.0]),
        ("early", "5.5s", [2.0, 5.5, 1.0]),
        ("before-wait", "5.5s", [2.0, 6.0, 0.0]),
    ] {
        let policy = format!("policy.p={{ deadline = '{deadline}', deadline_check = '{check}' }}");
        assert_eq!(
            means(
                DEAD,
                &[&policy, "server.service=1s"],
                ["attempts", "give_up_s", "timeouts"]
            ),
            expected,
            "{check}"
        );
    }
}

#[test]
fn an_answer_at_the_instant_of_its_timeout_counts() {
    let scenario = "timing_noise = false\nserver = { latency = '1s', service = '1s' }\npolicy.p = { attempts = 1, timeout = '3s' }";
    assert_eq!(means(scenario, &[], ["succeeded"]), [1.0]);
    // Real work runs a little late, so it does not make it.
    assert_eq!(means(scenario, &["timing_noise=true"], ["timeouts"]), [1.0]);
    assert_eq!(
        means(scenario, &["policy.p.timeout=2999999999ns"], ["timeouts"]),
        [1.0]
    );
}

#[test]
fn pacers_concurrency_and_overhead_space_attempts() {
    for (setting, expected) in [
        ("pace={ rate = '100%', scope = 'shared' }", [0.0, 38.0]),
        (
            "pace=[{ rate = '1/8s' }, { rate = '1/s', scope = 'shared' }]",
            [0.0, 75.0],
        ),
        ("overhead={ time = '1s', scope = 'shared' }", [0.0, 40.0]),
    ] {
        assert_eq!(
            means(
                HERD,
                &[&format!("policy.p.{setting}")],
                ["rejected", "completion_s"]
            ),
            expected,
            "{setting}"
        );
    }
    assert_eq!(
        means(
            HERD,
            &[
                "server.limit=false",
                "server.service=1s",
                "policy.p.concurrency=2"
            ],
            ["completion_s"]
        ),
        [5.0]
    );
}

#[test]
fn a_mirror_of_any_kind_of_limit_draws_no_rejection() {
    let windows = ["fixed-window", "sliding-log", "sliding-counter"]
        .map(|kind| format!("kind = '{kind}', limit = 7, window = '2s'"));
    let buckets = [
        "kind = 'leaky-bucket'",
        "initial = 0",
        "burst = 9, refill_every = '3s'",
    ]
    .map(String::from);
    for limit in windows.iter().chain(&buckets) {
        let settings = [
            &format!("server.limit.r={{ {limit} }}"),
            "policy.p.pace={ rate = '100%', scope = 'shared' }",
        ];
        assert_eq!(means(HERD, &settings, ["rejected"]), [0.0], "{limit}");
    }
}

#[test]
fn a_pause_or_the_remaining_count_spares_rejections() {
    // Alone, 38 calls are rejected, then 37, and so on. With a shared pause, one a second.
    assert_eq!(means(HERD, &[], ["rejected"]), [38.0 * 39.0 / 2.0]);
    assert_eq!(
        means(
            HERD,
            &["policy.p.pause.scope=shared"],
            ["rejected", "completion_s"]
        ),
        [38.0, 38.0]
    );
    let learnt = [
        "policy.p.adaptive={ kind = 'remaining', scope = 'shared' }",
        "server.advertise={}",
        "server.latency=10ms",
    ];
    assert_eq!(means(HERD, &learnt, ["rejected", "lost"]), [0.0, 0.0]);
}

#[test]
fn envoys_budget_does_not_count_the_calls_that_wait_to_retry() {
    // One request is active at a time, so only the 3 retries that are always allowed can wait.
    let text = "
        workload = { kind = 'periodic', every = '1s', duration = '20s' }
        server.error_rate = '100%'
        policy.p = { attempts = 2, backoff.base = '1h', budget = { kind = 'concurrent', retries = 3, ratio = '100%' } }";
    assert_eq!(means(text, &[], ["calls", "attempts"]), [20.0, 23.0]);
    // Each of 10 requests that overlap sees those that have not yet failed: the fifth sees 6, and the sixth 5.
    let together = ["workload={ calls = 10, clients = 1 }", "server.service=1s"];
    let text = text.replace(
        "{ kind = 'periodic', every = '1s', duration = '20s' }",
        "{}",
    );
    assert_eq!(means(&text, &together, ["attempts"]), [15.0]);
}

#[test]
fn each_kind_of_budget_pays_for_its_retries() {
    for (budget, retries) in [
        ("{ tokens = 7 }", 7.0),
        (
            "{ tokens = 10, retry_cost = 0, failure_cost = 1, reserve = 5 }",
            4.0,
        ),
        (
            "{ kind = 'ratio', ratio = 0.2, min_rate = '1/s' }",
            10.0 + 20.0,
        ),
        ("{ kind = 'concurrent', retries = 3 }", 3.0),
    ] {
        let settings = [
            &format!("policy.p.budget={budget}"),
            "policy.p.attempts=2",
            "workload.calls=100",
        ];
        assert_eq!(
            means(DEAD, &settings, ["attempts"]),
            [100.0 + retries],
            "{budget}"
        );
    }
}

#[test]
fn a_breaker_opens_probes_and_closes() {
    let scenario = "timing_noise = false\nworkload = { kind = 'periodic', every = '1s', duration = '40s' }\nserver.fault.f = { from = 0, to = '20s' }
        policy.p = { attempts = 1, breaker = { min_attempts = 3, open_for = '10s' } }";
    // It opens at 2 s; the probe at 12 s fails, and the one at 22 s succeeds.
    assert_eq!(means(scenario, &[], ["errors", "succeeded"]), [4.0, 18.0]);
    let retries_only = ["policy.p.breaker.retries_only=true", "policy.p.attempts=3"];
    assert_eq!(
        means(scenario, &retries_only, ["errors", "succeeded"]),
        [22.0, 20.0]
    );
}

#[test]
fn adaptive_clients_settle_near_what_the_server_admits() {
    let scenario =
        "workload = { kind = 'poisson', rate = '100/s', duration = '600s' }\npolicy.p.attempts = 1
        server.limit.r = { burst = 5, rate = '10/s' }";
    // The throttle sends its multiplier times what is accepted.
    let [sent, accepted] = means(
        scenario,
        &["policy.p.adaptive.kind=throttle"],
        ["attempts", "succeeded"],
    );
    assert!((sent / accepted - 2.0).abs() < 0.15, "{sent} / {accepted}");
    for kind in ["aimd", "cubic"] {
        let settings = [
            &format!("policy.p.adaptive.kind={kind}"),
            "workload={ kind = 'batch', calls = 3000 }",
            "server.latency=5ms",
        ];
        let [rejected, seconds] = means(scenario, &settings, ["rejected", "completion_s"]);
        assert!(
            rejected < 300.0 && seconds < 600.0,
            "{kind}: {rejected} in {seconds} s"
        );
    }
}

#[test]
fn a_hedge_at_once_takes_the_sooner_of_two_answers() {
    let scenario = "workload.calls = 500\nserver.service.exponential = '1s'\npolicy.p = { attempts = 2, hedge.after = 0 }";
    let row = &run(scenario, &["trials=20"]).rows()[0].clone();
    // The lesser of two exponential times is exponential, with half the mean.
    assert_agrees(
        row,
        "latency_mean_s",
        Reference::exact(0.5, 0.5 / 500f64.sqrt()),
    );
    assert_eq!(
        [mean(row, "attempts"), mean(row, "cancelled")],
        [1000.0, 500.0]
    );
    // The client's own overhead keeps attempts in flight even against an instant server.
    assert_eq!(
        means(
            scenario,
            &["server.service=0", "policy.p.overhead.time=1ms"],
            ["cancelled"]
        ),
        [500.0]
    );
}

#[test]
fn wrapped_policies_multiply_and_an_outer_timeout_ends_the_inner_call() {
    let nested = "policy.p={ attempts = 5, wraps = { attempts = 3, wraps = { attempts = 3, backoff.base = '1s' } } }";
    assert_eq!(means(DEAD, &[nested], ["attempts"]), [45.0]);
    assert_eq!(
        means(
            DEAD,
            &[nested, "policy.p.timeout=2s"],
            ["attempts", "completion_s"]
        ),
        [10.0, 26.0]
    );
}

#[test]
fn independent_failures_follow_the_closed_form() {
    let p = 0.6f64;
    let k = 3;
    let row = &run(
        DEAD,
        &[
            "server.error_rate=0.6",
            "policy.p.attempts=3",
            "workload.calls=200",
        ],
    )
    .rows()[0]
        .clone();
    let success = 1.0 - p.powi(k);
    assert_agrees(
        row,
        "success_rate",
        Reference::exact(success, sd_of_share(success, 200.0)),
    );
    let (_, sd) = attempts_of_a_call(p, k);
    assert_agrees(
        row,
        "attempts_per_call",
        Reference::exact(success / (1.0 - p), sd / 200f64.sqrt()),
    );
}

#[test]
fn a_ratio_budget_can_count_only_successes() {
    // Ten calls succeed and the next ten fail, and every two counted calls pay for a retry.
    let scenario = "workload = { kind = 'periodic', every = '1s', duration = '20s' }
        server.fault.f = { from = '10s', to = '1h' }
        policy.p.budget = { kind = 'ratio', ratio = 0.5, window = '1h', min_rate = '0/s' }";
    assert_eq!(means(scenario, &[], ["attempts"]), [20.0 + 10.0]);
    assert_eq!(
        means(
            scenario,
            &["policy.p.budget.successes_only=true"],
            ["attempts"]
        ),
        [20.0 + 5.0]
    );
}
