//! Gateways, caches, classes and overload control.

use crate::support::*;

#[track_caller]
fn assert_within(ours: f64, expected: f64, share: f64) {
    assert!(
        (ours / expected - 1.0).abs() <= share,
        "{ours}, not {expected}"
    );
}

const GATEWAY: &str = "workload.calls = 100
    server = { latency = '1ms', depends_on = 'checkout', policy.attempts = 1 }
    service.checkout.limit.shed = { burst = 10, rate = '1/s' }
    policy.p = { attempts = 3, retry_on = [503], hint = {} }";

#[test]
fn a_gateway_passes_the_status_and_the_hint_on() {
    assert_eq!(means(GATEWAY, &[], ["attempts", "rejected"]), [280.0, 0.0]);
    let passing = "server.pass_through=true";
    assert_eq!(
        means(GATEWAY, &[passing], ["attempts", "rejected", "status_429"]),
        [100.0, 90.0, 90.0]
    );
    // Each round that waits as told gets one more call through.
    assert_eq!(
        means(
            GATEWAY,
            &[passing, "policy.p.retry_on=[429]"],
            ["succeeded"]
        ),
        [12.0]
    );
    let trace = Sandbox::with(GATEWAY).trace(&format!("--set {passing} --call 99"));
    let own = trace
        .iter()
        .find(|event| event["caller"] == "workload")
        .unwrap();
    assert_eq!([&own["limit"], &own["hints"]], ["shed", "retry-after: 1"]);
}

#[test]
fn a_gateway_answers_504_for_its_own_timeout() {
    let settings = [
        "server.pass_through=true",
        "server.policy.timeout=1s",
        "service.checkout.service=2s",
    ];
    assert_eq!(means(GATEWAY, &settings, ["status_504"]), [10.0]);
}

#[test]
fn tenants_behind_a_gateway_keep_their_own_limits_only_if_it_passes_keys() {
    let scenario = "workload = { kind = 'poisson', rate = '10/s', duration = '30s' }
        background.noisy = { kind = 'poisson', rate = '500/s', duration = '30s', policy.attempts = 1 }
        server = { depends_on = 'checkout', policy.attempts = 1 }
        service.checkout.limit.tenant = { scope = 'key', burst = 50, rate = '50/s' }
        policy.p.attempts = 1";
    assert_eq!(
        means(scenario, &["server.pass_through=true"], ["success_rate"]),
        [1.0]
    );
    assert!(means(scenario, &[], ["success_rate"])[0] < 0.15);
    assert!(
        Sandbox::with(scenario)
            .call("run s.toml --trials 1")
            .err
            .contains("sees this gateway's key")
    );
}

#[test]
fn each_class_and_share_has_its_own_dependency_and_policy() {
    let scenario = "compare = 'immediate'
        workload = { calls = 10000, class = { reads = {}, writes = { share = '20%', write = true } } }
        policy.immediate.attempts = 1
        service = { db.error_rate = 1, audit = {} }
        server.depends_on = [
            { service = 'audit', share = '5%' },
            { service = 'db', class = 'reads', policy.attempts = 3 },
            { service = 'db', class = 'writes', policy.attempts = 1 },
        ]";
    let metrics = [
        "classes.reads.calls",
        "classes.writes.calls",
        "services.db.attempts",
        "services.audit.calls",
    ];
    let [reads, writes, at_db, audited] = means(scenario, &[], metrics);
    assert_eq!([reads + writes, at_db], [10_000.0, 3.0 * reads + writes]);
    assert_within(writes, 2_000.0, 0.05);
    assert_within(audited, 500.0, 0.12);
    assert!(
        Sandbox::with(scenario)
            .ok("explain s.toml")
            .contains("3 attempts at db")
    );
}

#[test]
fn explain_names_an_inner_timeout_that_outlasts_an_outer_one() {
    let sandbox = Sandbox::with(
        "policy.p = { attempts = 2, timeout = '1s' }
        server = { depends_on = 'db', policy = { attempts = 3, timeout = '400ms' } }
        service.db.service = '10ms'",
    );
    let warning = "`server → db` can go on for 1.2 s, but `workload` waits only 1.0 s";
    assert!(sandbox.ok("explain s.toml").contains(warning));
    assert!(
        !sandbox
            .ok("explain s.toml --set server.policy.attempts=2")
            .contains("can go on for")
    );
}

fn cached(cache: &str, rest: &str) -> String {
    format!(
        "policy.p.attempts = 1\nserver.depends_on = 'db'\nserver.cache = {{ {cache} }}\nservice.db.service = '1s'\n{rest}"
    )
}

#[test]
fn the_hit_rate_follows_ches_approximation_from_the_first_call() {
    for skew in [0.0, 0.8, 1.2] {
        let weights: Vec<f64> = (1..=5_000)
            .map(|rank| f64::from(rank).powf(-skew))
            .collect();
        let held = |time: f64| {
            weights
                .iter()
                .map(move |weight| 1.0 - (-weight * time).exp())
        };
        // An entry stays for the time in which 1,000 different keys are asked for.
        let mut bounds = (0.0, 1e9);
        for _ in 0..80 {
            let middle = (bounds.0 + bounds.1) / 2.0;
            bounds = if held(middle).sum::<f64>() < 1_000.0 {
                (middle, bounds.1)
            } else {
                (bounds.0, middle)
            };
        }
        let hits: f64 = held(bounds.0)
            .zip(&weights)
            .map(|(held, weight)| held * weight)
            .sum();
        let scenario = cached(&format!("keys = 5000, size = 1000, skew = {skew}"), "");
        // Short trials would show a cache that starts cold.
        let settings = ["trials=100", "workload.calls=1000", "service.db.service=0"];
        assert_within(
            means(&scenario, &settings, ["hit_rate"])[0],
            hits / weights.iter().sum::<f64>(),
            0.02,
        );
    }
}

#[test]
fn an_entry_that_expires_is_missed_once_in_each_life() {
    // At 2 reads a second for each key, a life of 5 s has one miss and 10 hits.
    let scenario = cached(
        "keys = 50, ttl = '5s'",
        "workload = { kind = 'poisson', rate = '100/s', duration = '10m' }",
    );
    assert_within(
        means(&scenario, &["service.db.service=0"], ["hit_rate"])[0],
        10.0 / 11.0,
        0.003,
    );
}

#[test]
fn after_a_flush_coalescing_fetches_each_key_once() {
    let scenario = cached(
        "keys = 10",
        "workload.calls = 500\nserver.fault.f = { kind = 'flush', from = 0 }",
    );
    let metrics = ["services.db.calls", "succeeded"];
    assert_eq!(
        means(&scenario, &["server.fault=false"], metrics),
        [0.0, 500.0]
    );
    assert_eq!(means(&scenario, &[], metrics), [500.0, 500.0]);
    assert_eq!(
        means(&scenario, &["server.cache.coalesce=true"], metrics),
        [10.0, 500.0]
    );
    assert_eq!(
        means(
            &scenario,
            &["server.cache.coalesce=true", "service.db.error_rate=1"],
            metrics
        ),
        [10.0, 0.0]
    );
    assert_eq!(
        means(
            &scenario,
            &["server.fault=false", "workload.write=true"],
            metrics
        ),
        [500.0, 500.0]
    );
}

#[test]
fn priorities_follow_cobhams_formula() {
    let scenario = "policy.p.attempts = 1
        server = { workers = 1, service = '100ms', queue.order = 'priority' }
        [workload]
        kind = 'poisson'\nrate = '8/s'\nduration = '50m'
        class = { high = { share = '25%', priority = 7 }, middle.share = '25%', low.priority = -1 }";
    let metrics = [
        "classes.high.latency_mean_s",
        "classes.middle.latency_mean_s",
        "classes.low.latency_mean_s",
    ];
    let stays = means(scenario, &["trials=10"], metrics);
    let residual = 8.0 * 0.1 * 0.1 / 2.0;
    for (stay, (above, with)) in stays.into_iter().zip([(0.0, 0.2), (0.2, 0.4), (0.4, 0.8)]) {
        assert_within(stay - 0.1, residual / ((1.0 - above) * (1.0 - with)), 0.04);
    }
}

#[test]
fn a_full_queue_sheds_the_lowest_priority_and_the_verdict_counts_the_highest_first() {
    let scenario =
        "workload = { calls = 100, class = { high = { share = '10%', priority = 1 }, low = {} } }
        server = { workers = 1, service = '1s', queue = { size = 40, order = 'priority' } }
        policy.p.attempts = 1";
    assert_eq!(
        means(scenario, &[], ["classes.high.lost", "lost", "queue_max"]),
        [0.0, 59.0, 40.0]
    );
    let rivals = format!("{scenario}\npolicy.hasty = {{ attempts = 1, timeout = '5s' }}");
    let results = run(&rivals, &["trials=10"]);
    let first = &results.verdicts()[0].findings[0];
    assert_eq!(
        (first.class.as_deref(), &first.leaders[..]),
        (Some("high"), &["p".to_owned()][..])
    );
}

#[test]
fn retries_are_shed_before_first_tries() {
    // The background's calls fail at first, and their retries fill the queue before the workload comes.
    let scenario = "workload.calls = 5
        policy.p = { attempts = 1, overhead = { time = '100ms' } }
        background.early = { calls = 9, policy = { attempts = 2, backoff = { kind = 'constant', base = '10ms' } } }
        server = { workers = 1, service = '1s', queue.size = 8, fault.f = { from = 0, to = '5ms' } }";
    let metrics = ["lost", "background.early.lost"];
    assert_eq!(means(scenario, &[], metrics), [5.0, 0.0]);
    assert_eq!(
        means(scenario, &["server.queue.shed_retries_first=true"], metrics),
        [0.0, 5.0]
    );
}

const OVERLOAD: &str = "policy.p.attempts = 1
    workload = { kind = 'poisson', rate = '1200/s', duration = '60s' }
    server = { workers = 10, service = '10ms' }";

#[test]
fn codel_sheds_about_the_excess_and_keeps_the_wait_short() {
    assert!(means(OVERLOAD, &[], ["latency_p50_s"])[0] > 5.0);
    let [wait, success] = means(
        OVERLOAD,
        &["server.queue.codel={}"],
        ["latency_p50_s", "success_rate"],
    );
    assert!(wait < 0.5, "{wait}");
    assert_within(success, 1_000.0 / 1_200.0, 0.02);
}

#[test]
fn an_adaptive_limit_rejects_with_503_as_envoys_does() {
    let settings = [
        "server.limit.l={ kind = 'adaptive-concurrency' }",
        "workload.rate=5000/s",
    ];
    let [unavailable, rejected] = means(OVERLOAD, &settings, ["status_503", "rejected"]);
    assert!(
        unavailable > 0.0 && unavailable == rejected,
        "{unavailable} {rejected}"
    );
}

#[test]
fn an_adaptive_limit_settles_where_envoys_rule_has_its_fixed_point() {
    // A bound L on 10 workers gives a latency of L ms, so the scaled bound is 12.5, and L = 12.5 + √12.5 = 16.
    let limit = "server.limit.l={ kind = 'adaptive-concurrency' }";
    let [latency, goodput] = means(
        OVERLOAD,
        &[limit, "workload.rate=5000/s"],
        ["latency_p50_s", "goodput"],
    );
    assert_within(latency, 0.016, 0.08);
    assert_within(goodput, 1_000.0, 0.02);
}

#[test]
fn a_cache_starts_at_the_hit_rate_of_a_plain_lru_that_has_long_been_in_use() {
    use rand::{Rng, SeedableRng};

    for (keys, size, skew) in [
        (3_000, 300, 0.0),
        (3_000, 300, 1.0),
        (3_000, 2_000, 0.6),
        (50, 10, 0.8),
    ] {
        let mut total = 0.0;
        let running = (1..=keys).map(|rank| {
            total += f64::from(rank).powf(-skew);
            total
        });
        let running: Vec<f64> = running.collect();
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut plain = lru::LruCache::new(std::num::NonZeroUsize::new(size).unwrap());
        let mut hits = 0.0;
        for read in 0..220_000 {
            let point = f64::from(random.next_u32()) / 2.0_f64.powi(32) * total;
            let was_there = plain
                .put(running.partition_point(|sum| *sum < point), ())
                .is_some();
            hits += f64::from(was_there && read >= 20_000);
        }
        let expected = hits / 200_000.0;
        // The first run is over before the cache has turned over once, and the second long after.
        for (calls, trials) in [(size / 2, 400), (10 * size, 20)] {
            let results = run(
                &format!(
                    "trials = {trials}
                    workload = {{ kind = 'batch', calls = {calls} }}
                    server = {{ cache = {{ keys = {keys}, size = {size}, skew = {skew} }}, depends_on = 'db' }}
                    service.db = {{}}
                    policy.p.attempts = 1"
                ),
                &[],
            );
            let sd = sd_of_share(expected, calls as f64);
            assert_agrees(
                &results.rows()[0],
                "hit_rate",
                Reference::sampled(expected, sd, 200_000.0 / calls as f64),
            );
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_cache_costs_by_the_calls_made_and_not_by_its_keys() {
    let service = |index: u32| {
        format!(
            "service.s{index} = {{ cache = {{ keys = '10M', size = '1M' }}, depends_on = 's{}' }}\n",
            index + 1
        )
    };
    let services: String = (0..8).map(service).collect();
    let sandbox = Sandbox::with(&format!(
        "workload.calls = 100\nserver.depends_on = 's0'\npolicy.p.attempts = 1\nservice.s8 = {{}}\n{services}"
    ));
    let result = sandbox.json_within(100, "run s.toml");
    let hit_rate = result["rows"][0]["services"]["s0"]["metrics"]["hit_rate"]["mean"]
        .as_f64()
        .unwrap();
    assert!(
        (hit_rate - 0.1).abs() < 4.0 * sd_of_share(0.1, 20_000.0),
        "{hit_rate}"
    );
}
