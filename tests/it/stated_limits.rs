//! `--provider` and `--limit`.

use retrystorm::Preset;
use serde_json::{Value, json};

use crate::support::*;

fn scenario_of(flags: &str) -> Value {
    Sandbox::new().json(&format!("run --trials 1 --policy paced {flags}"))["scenario"].take()
}

/// Each limit's name, with its burst and rate or its size and window.
fn limits_of(flags: &str) -> Value {
    let scenario = scenario_of(flags);
    let limits = scenario["server"]["limit"].as_object().unwrap().iter();
    let figures = |limit: &Value| match limit.get("burst") {
        Some(burst) => json!([burst, limit["rate"]]),
        None => json!([limit["limit"], limit["window"]]),
    };
    limits
        .map(|(name, limit)| (name.clone(), figures(limit)))
        .collect()
}

#[test]
fn a_limit_alone_is_a_bucket_that_one_client_calls() {
    let result = Sandbox::new().json("run --calls 500 --limit 60/min --policy paced --trials 2");
    assert_eq!(result["scenario"]["workload"]["clients"], 1);
    // Sixty go at once, and the other 440 at one a second.
    assert_eq!(result["rows"][0]["metrics"]["completion_s"]["mean"], 440.0);
    assert_eq!(
        limits_of("--limit 0.5/s --limit 1000/d"),
        json!({ "requests": [1, "0.5/s"], "requests_per_24h": [1000, "1000/d"] })
    );
}

#[test]
fn a_tier_scales_the_other_limits_of_its_unit() {
    let tier = json!({
        "requests": [5000, "5000/min"],
        "tokens": [3_000_000, "3000000/min"],
        "daily_requests": [100_000, "100000/d"],
        "daily_tokens": [200_000_000, "200000000/d"],
    });
    for tokens in ["tokens=3M/min", "3M TPM", "3M tokens/min"] {
        assert_eq!(
            limits_of(&format!(
                "--provider openai --limit 5000/min --limit '{tokens}'"
            )),
            tier
        );
    }
}

#[test]
fn a_limit_that_is_stated_is_never_scaled() {
    for flags in [
        "--limit 5000/min --limit 7000/d",
        "--limit 7000/d --limit 5000/min",
    ] {
        let limits = limits_of(&format!("--provider openai {flags}"));
        assert_eq!(limits["requests"], json!([5000, "5000/min"]));
        assert_eq!(limits["daily_requests"], json!([7000, "7000/d"]));
        assert_eq!(limits["tokens"], json!([30_000, "30000/min"]));
    }
}

#[test]
fn the_nearest_period_is_replaced_and_its_kind_is_kept() {
    assert_eq!(
        limits_of("--provider gitlab --limit 20/s"),
        json!({ "requests": [20, "1s"] })
    );
    assert_eq!(
        limits_of("--provider gitlab --limit 0.5/s"),
        json!({ "requests": [1, "2s"] })
    );
    assert_eq!(
        limits_of("herd --limit 60/min"),
        json!({ "requests": [60, "60/min"] })
    );
    // 100 a second is twelve times 500 a minute.
    assert_eq!(
        limits_of("--provider openai --limit 100/s")["daily_requests"][1],
        "120000/d"
    );
}

#[test]
fn a_report_says_what_was_assumed_until_it_is_given() {
    let sandbox = Sandbox::new();
    let tier = "run --calls 9 --trials 1 --provider openai --limit 5000/min";
    let guesses = [
        "by the openai preset",
        "from 10,000/d to 100,000/d",
        "whole period's worth",
        "1000 tokens",
    ];
    sandbox.says(tier, &guesses);
    sandbox.write("saved.json", sandbox.ok(&format!("{tier} --format json")));
    sandbox.says("report saved.json", &guesses);

    let assumed = |flags: &str| {
        let scenario = scenario_of(&format!("--limit 60/min {flags}"));
        Vec::from_iter(
            scenario["assumed"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.clone()),
        )
    };
    let [kind, burst] = ["server.limit.requests.kind", "server.limit.requests.burst"];
    assert_eq!(
        assumed(""),
        [kind, burst, "server.retry_after", "server.service"]
    );
    assert_eq!(
        assumed("--burst 5 --set server.retry_after.form=date"),
        [kind, "server.service"]
    );
    assert_eq!(
        assumed("--set 'server={ service = \"1s\", retry_after = \"none\" }'"),
        [kind, burst]
    );
    assert!(assumed("--set server.use=nginx").is_empty());
}

#[test]
fn every_provider_says_what_it_assumes() {
    for provider in Preset::providers() {
        assert!(
            provider.description().contains("Assumed: "),
            "{}",
            provider.name
        );
    }
}

#[test]
fn a_limit_that_makes_no_sense_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.refuses("run --limit 60", &["limit `60`", "60/min"]);
    sandbox.refuses("run --limit -5/s", &["negative"]);
    sandbox.refuses("run --limit 0/s", &["above zero"]);
    sandbox.refuses("run --limit =5/s", &["a unit before"]);
    sandbox.refuses(
        "run --limit 5/s --limit 6/s",
        &["`5/s` has the same unit and period"],
    );
    sandbox.refuses(
        "run --limit tokens=5/s",
        &["unknown unit `tokens`", "workload.cost.tokens"],
    );
    sandbox.refuses(
        "run --provider anthropic --limit tokens=5/s",
        &["input_tokens"],
    );
    sandbox.refuses("run --provider opnai", &["did you mean `openai`"]);
}
