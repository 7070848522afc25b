//! What a verdict may and may not say.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use retrystorm::{Format, Metric, Results};

use crate::support::{Sandbox, run, shipped};

const FAST_OR_SLOW: &str = "
    workload.calls = 100
    server = { error_rate = 0.3, latency.exponential = '10ms' }
    policy.fast = { attempts = 3, backoff = { base = '1ms', jitter = 'full' } }
    policy.slow = { attempts = 3, backoff = { base = '10m' } }";

const CALM: &str = "
    trials = 10
    workload = { kind = 'poisson', rate = '20/s', duration = '10s' }
    server.service = '10ms'
    policy.p.attempts = 1
";

fn words(results: &Results) -> String {
    results.render(Format::Markdown).unwrap()
}

#[test]
fn policies_that_lose_alike_are_judged_on_time_and_load() {
    for seed in 1..6 {
        let results = run(FAST_OR_SLOW, &[&format!("seed={seed}")]);
        let verdict = &results.verdicts()[0];
        if verdict.findings[0].next.is_none() {
            assert_eq!(verdict.findings[1].leaders, ["fast"]);
        }
        assert!(!words(&results).contains("here is no clear difference"));
    }
    assert_eq!(
        run(FAST_OR_SLOW, &[]).verdicts()[0].best.as_deref(),
        Some("fast")
    );
}

#[test]
fn giving_up_does_not_win_for_want_of_trials() {
    let text = "
        trials = 2
        workload.calls = 8
        server.error_rate = 0.5
        policy.quits.attempts = 1
        policy.stays.backoff = { kind = 'constant', base = '1s' }";
    for seed in 1..20 {
        let results = run(text, &[&format!("seed={seed}")]);
        if results.rows()[0].metric("lost").unwrap().min > 0.0 {
            assert_ne!(
                results.verdicts()[0].best.as_deref(),
                Some("quits"),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_policy_that_fails_a_requirement_is_not_best() {
    let results = shipped("herd", &["trials=20", "require=['rejected > 0']"]);
    let findings = &results.verdicts()[0].findings;
    assert!(
        findings
            .iter()
            .all(|finding| !finding.leaders.contains(&"paced".into()))
    );
    assert_eq!(findings[1].leaders, ["retry-after"]);
}

#[test]
fn only_a_point_that_passes_is_called_best() {
    let flags = "--policy paced --trials 10 --vary policy.paced.pace.rate=2/s,5/s,10/s --require 'completion_s > 10s' --require-at any";
    Sandbox::new().says(&format!("run herd {flags}"), &["best is pace.rate = 5/s"]);
}

#[test]
fn incidents_are_not_ranked_as_designs() {
    let with = |variant: &str| {
        words(&run(
            &format!("{CALM}[variant.calm]\n[variant.other]\n{variant}"),
            &[],
        ))
    };
    for incident in [
        "server.fault.f = { from = '1s', to = '5s' }",
        "workload.phase.p = { from = '1s', to = '5s', rate = '50/s' }",
        "background.b = { calls = 5, policy = 'p' }",
    ] {
        let text = with(incident);
        assert!(!text.contains("best is"), "{text}");
    }
    assert!(with("server.service = '20ms'").contains("best is calm"));
}

#[test]
fn harm_to_background_traffic_is_named() {
    let text = "
        trials = 10
        compare = ['no-jitter', 'gentle']
        workload.clients = 100
        server.limit.r = { burst = 20, rate = '10/s' }
        policy.gentle.pace = { rate = '2/s', scope = 'shared' }
        background.users = { kind = 'poisson', rate = '4/s', duration = '20s', policy.attempts = 1 }";
    let text = words(&run(text, &[]));
    assert!(text.contains("background `users` calls fail"), "{text}");
    assert!(
        text.contains("best is gentle: no background `users` call fails"),
        "{text}"
    );
    assert!(text.contains("| policy | users lost |"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_policy_that_is_clearly_worse_and_never_better_is_not_tied(
        policies in prop::collection::vec((2..5, 0..4u32, any::<bool>()), 2..5),
        seed in 0..1000,
        trials in 3..30,
    ) {
        let mut text = format!("seed = {seed}\ntrials = {trials}\nworkload.calls = 20\n");
        text += "server = { error_rate = 0.2, latency.exponential = '10ms' }\n";
        for (index, (attempts, power, is_jittered)) in policies.into_iter().enumerate() {
            let jitter = if is_jittered { "full" } else { "none" };
            let base = 4u32.pow(power);
            text += &format!("policy.p{index} = {{ attempts = {attempts}, backoff = {{ base = '{base}ms', jitter = '{jitter}' }} }}\n");
        }
        let results = run(&text, &[]);
        let findings = &results.verdicts()[0].findings;
        let leads_all = |policy: &String| findings.iter().all(|finding| finding.leaders.contains(policy));
        for pair in results.comparisons() {
            let gaps = [Metric::Lost, Metric::Completion, Metric::Attempts].map(|metric| pair.metrics[&metric].unwrap());
            let clear: Vec<f64> = gaps.iter().filter(|gap| gap.clear).map(|gap| gap.mean).collect();
            let is_one_sided = clear.iter().all(|gap| *gap > 0.0) || clear.iter().all(|gap| *gap < 0.0);
            if !clear.is_empty() && is_one_sided {
                prop_assert!(!(leads_all(&pair.policy) && leads_all(&pair.baseline)), "{text}");
            }
        }
    }
}
