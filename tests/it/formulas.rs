//! Waits that are written as formulas.

use proptest::prelude::*;
use proptest::sample::select;
use retrystorm::{ErrorKind, Scenario};

use crate::support::*;

/// One call against a server that always fails.
fn failing(wait: &str, attempts: u32) -> String {
    format!(
        "horizon = '30d'
timing_noise = false
workload.calls = 1
server.error_rate = 1
[policy.p]
attempts = {attempts}
backoff = {{ kind = 'formula', wait = '{wait}' }}"
    )
}

fn waits(wait: &str, retries: u32, flags: &str) -> Vec<f64> {
    let events = Sandbox::with(&failing(wait, retries + 1)).trace(flags);
    events
        .iter()
        .filter_map(|event| event["wait_s"].as_f64())
        .collect()
}

#[test]
fn arithmetic_is_read_as_in_mathematics() {
    for (formula, value) in [
        ("2 + 3 * 4", 14.0),
        ("10 - 3 - 2", 5.0),
        ("24 / 4 / 2", 3.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("5 + -2^2", 1.0),
        ("9^0.5 + pow(2, 3) + sqrt(16) + ln(1)", 15.0),
        ("-7 % 5", 3.0),
        ("min(4, 2, 3) + max(1, 5)", 7.0),
        ("floor(2.7) + ceil(2.2) + round(2.5) + abs(-1)", 9.0),
        ("if(1 < 2 and 2 <= 1 or 3 != 4, 6, 1/0)", 6.0),
        ("0 or 5", 5.0),
        ("3 or 5", 3.0),
        ("2 and 7", 7.0),
        ("0 and 7 or 4", 4.0),
        ("(2 > 1) + (2 >= 3) + (1 == 1)", 2.0),
        ("250ms + 1m + .5 + 1e1", 70.75),
    ] {
        assert_eq!(waits(formula, 1, ""), [value], "{formula}");
    }
}

#[test]
fn each_name_has_its_value() {
    assert_eq!(waits("n", 3, ""), [1.0, 2.0, 3.0]);
    assert_eq!(waits("3 * previous + 1", 3, ""), [1.0, 4.0, 13.0]);
    assert_eq!(
        waits("3 * previous + 1", 3, "--set policy.p.backoff.cap=2s"),
        [1.0, 2.0, 2.0]
    );
    assert_eq!(waits("status", 1, ""), [503.0]);
    assert_eq!(
        waits("elapsed + 1", 3, "--set server.service=1s"),
        [2.0, 5.0, 11.0]
    );
    assert_eq!(waits("hint + hinted + 5", 1, ""), [5.0]);
    assert_eq!(
        waits("hint + hinted + 5", 1, "--set server.retry_after=7s"),
        [13.0]
    );
    assert_eq!(
        waits("k * n", 2, "--set policy.p.backoff.params.k=500ms"),
        [0.5, 1.0]
    );
}

#[test]
fn a_hint_block_still_chooses_if_the_formula_does_not_name_the_hint() {
    let flags = "--set server.retry_after=7s --set policy.p.hint.combine=add";
    assert_eq!(waits("previous + 1", 2, flags), [8.0, 16.0]);
    Sandbox::with(&failing("hint + 1", 2)).says(
        &format!("run s.toml {flags}"),
        &["the formula names the hint"],
    );
}

#[test]
fn a_poller_sends_each_retry_at_its_next_tick() {
    let text = failing("ceil((now + 11 + 4 * n) / 15) * 15 - now", 6);
    let times = Sandbox::with(&text).times_sent("--set server.service=10ms");
    assert_eq!(times, [0.0, 30.0, 60.0, 90.0, 120.0, 165.0]);
}

#[test]
fn growing_jitter_takes_a_job_queue_twenty_days() {
    let results = run(
        &failing("15 + (n-1)^4 + uniform(0, 10*n)", 26),
        &["trials=400"],
    );
    let retries = || (1..=25).map(f64::from);
    let mean = retries().map(|n| 15.0 + (n - 1.0).powi(4) + 5.0 * n).sum();
    let variance: f64 = retries().map(|n| (10.0 * n).powi(2) / 12.0).sum();
    assert_agrees(
        &results.rows()[0],
        "completion_s",
        Reference::exact(mean, variance.sqrt()),
    );
}

#[test]
fn explain_gives_the_whole_span_of_compounding_jitter() {
    let text = failing("if(n == 1, 0.3, 2 * previous) * uniform(0.8, 1.2)", 6);
    let explanation = Scenario::from_toml(&text).unwrap().explain().unwrap();
    let fifth = explanation.policies[0].waits[0][4];
    assert!((fifth.least - 4.8 * 0.8f64.powi(5)).abs() < 1e-6);
    assert!((fifth.greatest - 4.8 * 1.2f64.powi(5)).abs() < 1e-6);
    // One call's fifth wait has a standard deviation of 1.26 s, and there are 10,000 calls.
    assert!((fifth.mean - 4.8).abs() < 4.0 * 0.0126);
}

#[test]
fn a_formula_gives_the_figures_of_the_backoff_that_it_spells_out() {
    let built_in = shipped("herd", &["trials=20"]).rows()[1].clone();
    let formula = "policy.full-jitter.backoff={ kind = 'formula', wait = 'min(8, 0.5 * 2^(n-1)) * uniform(0, 1)', jitter = 'none' }";
    let spelt_out = shipped("herd", &["trials=20", formula]).rows()[1].clone();
    assert_eq!(mean(&spelt_out, "rejected"), mean(&built_in, "rejected"));
    assert!((mean(&spelt_out, "completion_s") - mean(&built_in, "completion_s")).abs() < 1e-6);
}

#[test]
fn tune_searches_a_parameter() {
    let sandbox = Sandbox::with(
        "trials = 2
        workload.calls = 2
        server.limit.r = { burst = 1, rate = '1/10s' }
        policy.p = { attempts = 2, backoff = { kind = 'formula', wait = '2 * k', params.k = 1 } }",
    );
    sandbox.says(
        "tune s.toml --vary policy.p.backoff.params.k=1..9 --require 'lost == 0'",
        &["k = 5"],
    );
}

#[test]
fn an_error_points_into_the_formula() {
    for (formula, offset, words) in [
        ("2 * atempt", 4, "unknown name `atempt`"),
        ("2 * mni(1, 2)", 4, "unknown function `mni`"),
        ("min(1, 2", 8, "the formula ends"),
        ("1 + 10n", 4, "needs its `*`"),
        ("2 (n)", 2, "expected an operator"),
        ("1 + uniform(3)", 4, "takes 2 values, but has 1"),
        ("0 < hint < 60", 9, "do not chain"),
        ("1 + × 2", 4, "but this is `×`"),
    ] {
        let text = failing(formula, 2);
        let error = Scenario::from_toml(&text).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.key(), Some("policy.p.backoff.wait"));
        assert_eq!(
            error.position().unwrap().bytes.start,
            text.rfind(formula).unwrap() + offset,
            "{error}"
        );
    }
    let sandbox = Sandbox::with(&failing("1", 2));
    sandbox.refuses(
        "run s.toml --set 'policy.p.backoff.wait=n + oops'",
        &["n + oops\n", "^^^^"],
    );
    sandbox.refuses(
        "run s.toml --set policy.p.backoff.params.n=1",
        &["already has a meaning"],
    );
}

#[test]
fn length_and_nesting_are_bounded() {
    let error = |formula: String| {
        Scenario::from_toml(&failing(&formula, 2))
            .unwrap_err()
            .to_string()
    };
    assert!(error("1+".repeat(500) + "1").contains("1000 characters"));
    assert!(error("(".repeat(33) + "1" + &")".repeat(33)).contains("32 levels"));
    assert!(error("-".repeat(900) + "1").contains("32 levels"));
    assert_eq!(waits(&("1+".repeat(499) + "1"), 1, ""), [500.0]);
}

#[test]
fn a_wait_that_is_negative_or_no_number_is_an_error_that_names_the_retry() {
    for (formula, words) in [
        ("2.5 - n", "a negative wait for retry 3"),
        ("min(5, 1 / (2 - n))", "not a number for retry 2"),
        ("if(sqrt(3 - n) > 0, 1, 2)", "not a number for retry 4"),
    ] {
        let mut scenario = Scenario::from_toml(&failing(formula, 9)).unwrap();
        let in_the_short_loop = scenario.run().unwrap_err();
        let in_the_general_loop = scenario
            .set("policy.p.concurrency", "1")
            .unwrap()
            .run()
            .unwrap_err();
        for error in [
            in_the_short_loop,
            in_the_general_loop,
            scenario.explain().unwrap_err(),
        ] {
            assert!(error.to_string().contains(words), "{error}");
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
        }
    }
}

#[test]
fn a_ladder_past_the_horizon_is_listed_whole_with_the_horizon_to_set() {
    let sandbox = Sandbox::with(
        "trials = 2
        horizon = '24h'
        server.error_rate = 1
        [policy.ladder]
        attempts = 13
        backoff = { kind = 'list', waits = ['30s', '1m', '2m', '5m', '10m', '30m', '1h', '2h', '4h', '8h', '16h', '24h'] }",
    );
    sandbox.says(
        "explain s.toml",
        &[
            "10 8 h 8 h 8 h",
            "12 24 h",
            "55.8 h",
            "set `horizon = \"3d\"`",
        ],
    );
    sandbox.says("run s.toml", &["set `horizon = \"3d\"`"]);
    assert!(
        !sandbox
            .call("run s.toml --set horizon=3d")
            .err
            .contains("warning")
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_text_is_a_formula_or_is_refused_at_its_key(
        pieces in prop::collection::vec(select("n previous hint 1 0 2.5 1e308 9h ( ) , + - * / ^ % < == and if min uniform ln é".split(' ').collect::<Vec<_>>()), 0..9),
    ) {
        match Scenario::from_toml(&format!("trials = 1\n{}", failing(&pieces.join(" "), 4))) {
            Err(error) => prop_assert_eq!(error.key(), Some("policy.p.backoff.wait")),
            Ok(scenario) => match scenario.run() {
                Ok(results) => prop_assert!(mean(&results.rows()[0], "completion_s") >= 0.0),
                Err(error) => prop_assert!(error.to_string().contains("for retry"), "{}", error),
            },
        }
    }
}

#[test]
fn a_formula_does_not_inherit_a_cap_or_a_jitter() {
    let scenario = "server.error_rate = 1
        policy.p = { use = 'openai', attempts = 6, backoff = { kind = 'formula', wait = '30 * n' } }";
    assert_eq!(means(scenario, &[], ["completion_s"]), [450.0]);
}
