//! Every command says the same about which of two rows is better.

use proptest::prelude::*;
use retrystorm::{Goal, Metric, Runner, Scenario};

use crate::generated::scenario;
use crate::support::{Sandbox, run, seeded};

const SHARED_LIMIT: &str = "trials = 4
    workload.calls = 100
    server.limit.requests = { burst = 2, rate = '10/s' }
    background.chat = { kind = 'periodic', every = '1s', duration = '10s', policy.attempts = 1 }
    policy.job = { backoff.base = '10ms', pace = { rate = '5/s', burst = 1, scope = 'shared' } }";
const TUNE_ATTEMPTS: &str = "tune herd --policy full-jitter --vary policy.*.attempts=1..20";

#[test]
fn tuning_does_not_win_by_giving_up() {
    for flags in [
        "",
        "--minimize rejected",
        "--trials 1",
        "--require attempts<=1000",
    ] {
        let tuned = Sandbox::new().json(&format!("{TUNE_ATTEMPTS} {flags}"))["tuned"][0].take();
        assert_eq!(tuned["candidates"][0]["lost"], 0.0, "{flags}");
    }
}

#[test]
fn a_requirement_on_loss_lets_tuning_trade_calls_for_its_goal() {
    // One attempt gets the burst of 20 through, at once.
    let tuned =
        Sandbox::new().json(&format!("{TUNE_ATTEMPTS} --require lost<=80"))["tuned"][0].take();
    assert_eq!(tuned["confirmed"]["metrics"]["lost"]["mean"], 80.0);
}

#[test]
fn a_tipping_point_is_found_where_more_is_safer() {
    let sandbox = Sandbox::with(
        "trials = 20
        workload = { kind = 'poisson', rate = '15/s', duration = '2m' }
        server = { workers = 2, service = '100ms', fault.stall = { kind = 'pause', from = '20s', to = '30s' } }
        policy.three-tries = { attempts = 3, timeout = '1s' }",
    );
    let line = "tune s.toml --tipping-point --vary server.workers=1..20";
    // In a storm each of 15 calls a second makes three attempts of 0.1 s, which is work for 4.5 workers.
    let tipping = sandbox.json(line)["tipping_points"][0].take();
    assert_eq!(tipping["lowest_recovering"], 5);
    assert!(tipping["highest_recovering"].is_null());
    sandbox.says(line, &["recovers from server.workers = 5", "Below that"]);
}

#[test]
fn a_policy_that_starves_other_traffic_is_not_best_for_being_quick() {
    let results = run(
        "trials = 10
        workload.calls = 300
        server.limit.requests = { burst = 10, rate = '10/s' }
        background.chat = { kind = 'periodic', every = '1s', duration = '30s', policy.attempts = 1 }
        policy.greedy.backoff = { kind = 'constant', base = '20ms', jitter = 'full' }
        policy.polite = { backoff.base = '1s', pace = { rate = '5/s', burst = 1, scope = 'shared' } }",
        &[],
    );
    let verdict = &results.verdicts()[0];
    assert_eq!(verdict.best.as_deref(), Some("polite"));
    assert_eq!(verdict.findings[1].background.as_deref(), Some("chat"));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_verdict_tuning_and_the_advice_to_try_agree_on_a_clear_loss(text in scenario()) {
        // A hedge is a second attempt.
        prop_assume!(!text.contains("hedge"));
        let mut compared = Scenario::from_toml(&format!("{text}\n[policy.once]\nuse = 'p'\nattempts = 1")).unwrap();
        compared.set("trials", "8").unwrap();
        let mut tuned = compared.clone();
        tuned.compare(["p"]).unwrap();
        compared.compare(["once", "p"]).unwrap();
        let results = compared.run().unwrap();
        let first = &results.verdicts()[0].findings[0];
        if first.next.is_some() && [Metric::Collapsed, Metric::Lost].contains(&first.metric) {
            let better = &first.leaders[0];
            prop_assert_ne!(results.row_in_most_trouble().unwrap().policy(), better);
            tuned.vary("policy.p.attempts", "1,4").unwrap();
            let goal = Goal::Minimize("attempts".into());
            let searches = tuned.tuner().unwrap().tune(&goal, Some(10), &Runner::new()).unwrap();
            let winner = &searches.tuned[0].candidates[0].point["policy.p.attempts"];
            prop_assert_eq!(winner, if better == "once" { 1 } else { 4 });
        }
    }
}

#[test]
fn rows_that_all_ran_away_can_be_ranked() {
    let advice = Sandbox::with(
        "trials = 2
        max_trial_attempts = 100
        server.limit.requests = { burst = 1, rate = '1/s' }
        policy.p.attempts = 50
        variant.a.workload.clients = 100
        variant.b.workload.clients = 120",
    )
    .json("advise s.toml");
    assert_eq!(advice["current"]["figures"][1]["ran_away"], true);
}

#[test]
fn a_bound_on_the_latency_of_other_traffic_does_not_excuse_losing_it() {
    let sandbox = Sandbox::with(SHARED_LIMIT);
    let line = "tune s.toml --vary policy.job.pace.rate=5/s,50/s --require background.chat.latency_p99_s.p5>=0";
    let winner = &sandbox.json(line)["tuned"][0]["confirmed"];
    assert_eq!(winner["point"]["policy.job.pace.rate"], "5/s");
}

#[test]
fn tuning_keeps_other_traffic_safe_or_says_that_it_does_not() {
    let sandbox = Sandbox::with(SHARED_LIMIT);
    let line = "tune s.toml --vary policy.job.pace.rate=5/s,50/s";
    let fastest = sandbox.json(&format!(
        "{line} --maximize policy.job.pace.rate --require lost==0"
    ));
    assert_eq!(
        fastest["tuned"][0]["confirmed"]["point"]["policy.job.pace.rate"],
        "5/s"
    );
    sandbox.says(
        &format!("{line} --require latency_p50_s<8s"),
        &["`chat` is harmed"],
    );
}
