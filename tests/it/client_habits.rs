//! Start delays, semaphores that give up, breakers that count, people who reload, and mixes.

use std::collections::VecDeque;

use crate::support::{Sandbox, mean, means, run};

#[test]
fn a_start_delay_spreads_first_attempts_and_counts_as_latency() {
    let text = "
        workload.clients = 3000
        policy.p = { attempts = 1, start_delay.uniform = [0, '10s'] }";
    let [peak, latency, attempts] = means(
        text,
        &["trials=20"],
        ["peak_rate", "latency_mean_s", "attempts"],
    );
    // The greatest of ten counts of mean 300 and standard deviation 16.4.
    assert!((310.0..345.0).contains(&peak), "{peak}");
    assert!((latency - 5.0).abs() < 0.06, "{latency}");
    assert_eq!(attempts, 3000.0);
    let [lost] = means(text, &["trials=20", "policy.p.deadline=4s"], ["lost"]);
    assert!((lost - 1800.0).abs() < 30.0, "{lost}");
}

#[test]
fn a_semaphore_gives_up_after_its_max_wait_without_sending() {
    let text = "
        workload.calls = 30
        server.service = '5s'
        policy.p = { attempts = 3, concurrency = { limit = 10, max_wait = '250ms' } }";
    for hold in ["attempt", "call"] {
        let setting = format!("policy.p.concurrency.hold={hold}");
        let [succeeded, attempts, after] =
            means(text, &[&setting], ["succeeded", "attempts", "give_up_s"]);
        assert_eq!([succeeded, attempts], [10.0, 10.0]);
        assert!((after - 0.25).abs() < 1e-6);
    }
}

const FLAKY: &str = "
    workload = { kind = 'poisson', rate = '1/s', duration = '2h' }
    server.error_rate = '30%'
    policy.p = { attempts = 1, breaker.open_for = '30s' }";

/// A breaker stays closed for `closed` attempts on average, 70% of which succeed. It then refuses 30 calls and sends
/// one probe, until a probe succeeds.
fn success_rate_of_a_cycle(closed: f64) -> f64 {
    (0.7 * closed + 1.0) / (closed + 31.0 / 0.7)
}

#[test]
fn a_breaker_on_failures_in_a_row_matches_the_closed_form() {
    let closed = 1.0 / 0.3 + 1.0 / 0.09 + 1.0 / 0.027;
    let [rate] = means(
        FLAKY,
        &["trials=100", "policy.p.breaker.consecutive=3"],
        ["success_rate"],
    );
    assert!(
        (rate - success_rate_of_a_cycle(closed)).abs() < 0.012,
        "{rate}"
    );
}

#[test]
fn a_breaker_on_the_last_attempts_matches_a_naive_model() {
    let mut state = 1_u64;
    let mut fails = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) % 10 < 3
    };
    let (mut last, mut openings) = (VecDeque::new(), 0.0);
    for _ in 0..1_000_000 {
        last.push_back(fails());
        if last.len() > 10 {
            last.pop_front();
        }
        if last.len() == 10 && last.iter().filter(|failed| **failed).count() >= 5 {
            openings += 1.0;
            last.clear();
        }
    }
    let [rate] = means(
        FLAKY,
        &["trials=100", "policy.p.breaker.last=10"],
        ["success_rate"],
    );
    assert!(
        (rate - success_rate_of_a_cycle(1e6 / openings)).abs() < 0.012,
        "{rate}"
    );
}

#[test]
fn slow_successes_can_open_a_breaker() {
    let text = "
        workload = { kind = 'periodic', every = '10s', duration = '100s' }
        server.service = '2s'
        policy.p = { attempts = 1, breaker = { consecutive = 3, open_for = '1h', slower_than = '1s' } }";
    assert_eq!(means(text, &[], ["succeeded"]), [3.0]);
    assert_eq!(
        means(text, &["policy.p.breaker.slower_than=3s"], ["succeeded"]),
        [10.0]
    );
}

#[test]
fn people_who_sometimes_reload_make_a_geometric_number_of_attempts() {
    let text = "
        workload.calls = 2000
        server.error_rate = '100%'
        policy.p.retry_chance = '70%'";
    let [each] = means(text, &["trials=20"], ["attempts_per_call"]);
    assert!((each - 1.0 / 0.3).abs() < 0.05, "{each}");
}

const MIX: &str = "
    trials = 30
    compare = ['all', 'once', 'openai']
    workload = { clients = 100, calls = 1000 }
    server.error_rate = '50%'
    policy.once.attempts = 1
    policy.all.mix = { openai = '40%', once = '60%' }";

#[test]
fn a_mix_of_independent_clients_equals_separate_runs() {
    let results = run(MIX, &[]);
    let [all, once, openai] = results.rows() else {
        panic!()
    };
    assert_eq!(
        [mean(all, "mix.openai.calls"), mean(all, "mix.once.calls")],
        [400.0, 600.0]
    );
    for metric in ["lost", "attempts"] {
        let members = [
            mean(all, &format!("mix.openai.{metric}")),
            mean(all, &format!("mix.once.{metric}")),
        ];
        assert!((members[0] + members[1] - mean(all, metric)).abs() < 1e-9);
        let alone = [0.4 * mean(openai, metric), 0.6 * mean(once, metric)];
        assert!(
            (members[0] - alone[0]).abs() < 10.0 && (members[1] - alone[1]).abs() < 10.0,
            "{members:?} {alone:?}"
        );
    }
    assert!(once.metric("mix.once.calls").is_none());
}

#[test]
fn no_member_of_a_mix_is_always_first_in_a_herd() {
    let text = "
        workload.clients = 100
        server.limit.requests = { burst = 20, rate = '1/h' }
        compare = ['all']
        policy = { a.attempts = 1, b.attempts = 1, all.mix = { a = '50%', b = '50%' } }";
    let [first] = means(text, &["trials=100"], ["mix.a.succeeded"]);
    assert!((first - 10.0).abs() < 0.8, "{first}");
}

#[test]
fn a_mix_is_reported_saved_and_explained_with_its_members() {
    let sandbox = Sandbox::with(MIX);
    sandbox.says(
        "run s.toml --policy all --out out",
        &["a mix of 40% openai and 60% once", "clients of"],
    );
    assert_eq!(
        sandbox.json("run out/result.json")["rows"],
        sandbox.json("run s.toml --policy all")["rows"]
    );
    let changed = sandbox.json("run s.toml --policy all --set policy.openai.attempts=1");
    assert_eq!(
        changed["rows"][0]["mix"]["openai"]["metrics"]["attempts"]["mean"],
        400.0
    );
    sandbox.says("explain s.toml --policy all", &["openai", "once"]);
    sandbox.refuses("export s.toml --to python", &["--policy openai"]);
}

#[test]
fn a_mix_that_cannot_be_is_refused() {
    for (flags, words) in [
        ("--set policy.all.mix.once=50%", "add up to 90%"),
        ("--set policy.all.attempts=3", "cannot stand beside `mix`"),
        ("--clients 1", "gets no client"),
        (
            "--set policy.all.mix={openai=0.4,once=0.3,opnai=0.3}",
            "openai",
        ),
        ("--set policy.once.wraps=all", "cycle"),
        (
            "--set server.depends_on=db --set service.db.service=1ms",
            "a `policy` of its own",
        ),
        (
            "--set policy.once.breaker={last=5,consecutive=3}",
            "not both",
        ),
    ] {
        Sandbox::with(MIX).refuses(&format!("run s.toml {flags}"), &[words]);
    }
}

#[test]
fn a_mix_gives_up_for_its_members_reasons() {
    let flags = "--policy all --set workload.spread=1s --set server.error_rate=100% --set policy.once.breaker.consecutive=1";
    Sandbox::with(MIX).says(
        &format!("trace s.toml {flags}"),
        &["gave up after 0.000 s: refused by the client's own breaker"],
    );
}
