//! The sentences that open a report: what they say, and that it is true.

use proptest::prelude::*;
use regex::Regex;
use retrystorm::{Format, Results, Row};

use crate::support::{Sandbox, mean, run, seeded};

/// A third of the attempts fail, so N attempts lose 3⁻ᴺ of the calls.
const FLAKY: &str = "
    trials = 30
    workload = { kind = 'poisson', rate = '100/s', duration = '10s' }
    server = { error_rate = 0.3333, service = '10ms' }
    policy.once.attempts = 1
    policy.thrice = { attempts = 3, backoff = { kind = 'constant', base = '1s' } }
";

/// Three attempts against a queue with no bound never recover from the pause. One attempt does.
pub const STALL: &str = "
    trials = 10
    workload = { kind = 'poisson', rate = '10/s', duration = '2m' }
    server = { workers = 2, service = '100ms', fault.stall = { kind = 'pause', from = '20s', to = '30s' } }
    policy.thrice = { attempts = 3, timeout = '1s' }
    policy.once = { attempts = 1, timeout = '1s' }
";

fn headline(text: &str, settings: &[&str]) -> String {
    run(text, settings).headline().unwrap()
}

#[track_caller]
fn assert_says(headline: &str, parts: &[&str]) {
    for part in parts {
        assert!(headline.contains(part), "{headline}\nshould say {part:?}");
    }
}

#[test]
fn it_gives_the_first_row_the_best_and_the_price() {
    let parts = [
        "With once, 33",
        "The best is thrice: 3",
        "The price is that the p99 latency is 2.0 s, against 10.0 ms",
    ];
    assert_says(&headline(FLAKY, &[]), &parts);
}

#[test]
fn it_judges_over_variants_and_calls_them_by_their_descriptions() {
    let text = format!(
        "{FLAKY}
        variant.a = {{ description = 'the old server' }}
        variant.b = {{ description = 'a spare', policy.thrice.attempts = 20 }}"
    );
    let results = run(&text, &[]);
    let parts = [
        "With once + the old server",
        "With thrice in place of once",
        "the best is thrice + a spare: no call fails",
    ];
    assert_says(&results.headline().unwrap(), &parts);
    let page = results.render(Format::Markdown).unwrap();
    assert_says(
        &page,
        &[
            "| thrice | a spare |",
            "a spare (b): policy.thrice.attempts = 20",
        ],
    );
}

#[test]
fn ties_stay_ties() {
    let twins = format!("{FLAKY}policy.twin.use = 'thrice'");
    assert_says(
        &headline(&twins, &[]),
        &["The best is thrice, tied with twin"],
    );
    let all_alike = headline(&twins, &["server.error_rate=0"]);
    assert_says(
        &all_alike,
        &["no clear difference between once, thrice and twin"],
    );
}

#[test]
fn a_collapse_is_named_wherever_it_is() {
    assert_says(
        &headline(STALL, &[]),
        &["With thrice, the system collapses in 10 of 10 trials"],
    );
    let last = format!("compare = ['once', 'thrice']{STALL}");
    assert_says(&headline(&last, &[]), &["the system collapses with thrice"]);
}

#[test]
fn a_failing_row_is_never_called_best() {
    for (text, settings) in [
        (FLAKY, &["require=['lost == 0']"][..]),
        (FLAKY, &["server.error_rate=0.9"]),
        (STALL, &["policy.once.attempts=2", "workload.rate=15/s"]),
    ] {
        let headline = headline(text, settings);
        assert!(
            !headline.contains("best") && !headline.contains("quickest"),
            "{headline}"
        );
    }
}

#[test]
fn requirements_put_pass_or_fail_first() {
    assert!(
        headline(FLAKY, &["require=['success_rate > 50%']"]).starts_with("PASS: both rows meet")
    );
    assert!(
        headline(FLAKY, &["require=['success_rate > 90%']"])
            .starts_with("FAIL: once fails `success_rate > 90%`")
    );
    let on_the_edge = headline(FLAKY, &["require=['success_rate > 66.67%']"]);
    assert_says(&on_the_edge, &["but more trials could change that"]);
}

#[test]
fn a_sweep_says_where_the_outcome_turns() {
    // One attempt each gets exactly the burst through.
    let text = "
        trials = 3
        server.limit.requests = { burst = 20, rate = '1/s' }
        policy.once.attempts = 1
        vary.workload.calls = [40, 10, 21, 20]";
    assert_says(
        &headline(text, &[]),
        &["no call fails up to calls = 20, but calls fail starting at 21 (1 of 21 at that value)"],
    );
    let bursts = text.replace(
        "vary.workload.calls",
        "workload.calls = 21\nvary.server.limit.requests.burst",
    );
    assert_says(
        &headline(&bursts, &[]),
        &["calls fail up to burst = 20 (1 of 21 at that value), but no call fails starting at 21"],
    );
}

#[test]
fn a_saved_result_has_the_same_headline() {
    let sandbox = Sandbox::with(STALL);
    let printed = sandbox.ok("run s.toml --out out");
    let saved: serde_json::Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&words(&printed), &[saved["headline"].as_str().unwrap()]);
    assert_eq!(sandbox.ok("report out"), printed);
}

#[test]
fn one_table_leads_with_what_differs_and_the_rest_comes_on_request() {
    let sandbox = Sandbox::with(FLAKY);
    let tables = |flags: &str| {
        let page = sandbox.ok(&format!("run s.toml --format markdown {flags}"));
        Vec::from_iter(
            page.lines()
                .filter(|line| line.starts_with("| policy"))
                .map(String::from),
        )
    };
    assert_eq!(tables("").len(), 1);
    assert!(tables("")[0].starts_with("| policy | lost | p99 latency |"));
    assert!(tables("--details").len() > 2);
    let none_lost = tables("--set server.error_rate=0 --set policy.once.overhead.time=5ms");
    assert!(
        none_lost[0].starts_with("| policy | p99 latency |"),
        "{none_lost:?}"
    );
}

#[test]
fn a_sweep_of_one_policys_key_labels_only_its_rows() {
    let page =
        Sandbox::with(FLAKY).ok("run s.toml --vary policy.thrice.attempts=2,3,4 --format markdown");
    let labels = |policy: &str| -> Vec<&str> {
        let rows = page
            .lines()
            .filter(|line| line.starts_with(&format!("| {policy} |")));
        rows.map(|line| line.split(" | ").nth(1).unwrap()).collect()
    };
    assert_eq!(labels("once"), ["–"]);
    assert_eq!(labels("thrice"), ["2", "3", "4"]);
}

/// Policies `pA`, `pB` and so on, whose names hold no digit, against a limit, errors and a queue.
fn scenarios() -> impl Strategy<Value = String> {
    let policy = (1..7u32, 0..4u32, any::<bool>(), any::<bool>());
    let server = (0..4u32, 5..40u32, any::<bool>());
    (prop::collection::vec(policy, 2..5), server, any::<bool>(), any::<bool>(), 1..1000u32).prop_map(
        |(policies, (errors, burst, has_queue), is_open_loop, has_variants, seed)| {
            let mut text = format!("seed = {seed}\ntrials = 20\nserver.error_rate = {}\n", f64::from(errors) / 10.0);
            text += "server.latency.exponential = '10ms'\n";
            text += &format!("server.limit.requests = {{ burst = {burst}, rate = '20/s' }}\n");
            text += if is_open_loop {
                "workload = { kind = 'poisson', rate = '15/s', duration = '6s' }\n"
            } else {
                "workload.clients = 50\n"
            };
            if has_queue {
                text += "server.workers = 2\nserver.service.exponential = '60ms'\nserver.queue.size = 10\n";
            }
            for (name, (attempts, power, is_jittered, obeys)) in ('A'..).zip(policies) {
                let jitter = if is_jittered { "full" } else { "none" };
                let base = 20 * 4u32.pow(power);
                let hint = if obeys { ", hint = {}" } else { "" };
                text += &format!("policy.p{name} = {{ attempts = {attempts}, backoff = {{ base = '{base}ms', jitter = '{jitter}' }}{hint} }}\n");
            }
            if has_variants {
                text += "variant.vA = {}\nvariant.vB.server.limit.requests.rate = '25/s'\n";
            }
            text
        },
    )
}

fn name(row: &Row) -> String {
    let variant = row.point().map(|(_, variant)| format!(" + {variant}"));
    format!("{}{}", row.policy(), variant.collect::<String>())
}

/// Each number in `text` in plain units, with half of its last digit.
fn numbers(text: &str) -> Vec<(f64, f64)> {
    let number = Regex::new(r"(\d[\d,]*)(?:\.(\d+))?(k\b|%| ms| s\b)?").unwrap();
    let text = text
        .replace("p99", "")
        .replace("429s", "")
        .replace("a 429", "");
    let read = |found: regex::Captures| {
        let decimals = found.get(2).map_or("", |decimals| decimals.as_str());
        let unit = match found.get(3).map(|unit| unit.as_str()) {
            Some("k") => 1e3,
            Some("%") => 1e-2,
            Some(" ms") => 1e-3,
            _ => 1.0,
        };
        let value: f64 = format!("{}.{decimals}0", found[1].replace(',', ""))
            .parse()
            .unwrap();
        (
            value * unit,
            0.5001 * unit / 10f64.powi(decimals.len() as i32),
        )
    };
    number.captures_iter(&text).map(read).collect()
}

/// Whether `row` surely does better than `other`: by over four standard errors, and in time and load by over 2%.
fn is_ahead(row: &Row, other: &Row, is_open_loop: bool) -> bool {
    let time = if is_open_loop {
        "latency_p99_s"
    } else {
        "completion_s"
    };
    for (metric, margin) in [("lost", 1.0), (time, 1.02)] {
        let (own, theirs) = (row.metric(metric).unwrap(), other.metric(metric).unwrap());
        let error = ((own.sd.powi(2) + theirs.sd.powi(2)) / own.n as f64).sqrt();
        if own.mean * margin + 4.0 * error < theirs.mean {
            return true;
        }
        if own.mean > theirs.mean {
            return false;
        }
    }
    false
}

fn winner(headline: &str) -> Option<String> {
    let claim =
        Regex::new(r"he (?:best|quickest|least bad) is (p[A-Z](?: \+ v[A-Z])?)[:;.]").unwrap();
    Some(claim.captures(headline)?[1].to_owned())
}

fn named<'r>(results: &'r Results, wanted: &str) -> &'r Row {
    results
        .rows()
        .iter()
        .find(|row| name(row) == wanted)
        .unwrap()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_number_is_that_of_a_row_that_it_names(text in scenarios()) {
        let results = run(&text, &[]);
        let headline = results.headline().unwrap();
        prop_assert!(headline.matches(". ").count() < 3, "{headline}");
        let mut figures = vec![0.0];
        for row in results.rows().iter().filter(|row| headline.contains(row.policy()) || headline.contains("any policy")) {
            let metrics = ["calls", "lost", "completion_s", "latency_p99_s", "rejected", "attempts_per_call"];
            figures.extend(metrics.iter().filter_map(|metric| Some(row.metric(metric)?.mean)));
            figures.push(mean(row, "lost") / mean(row, "calls"));
        }
        let without_counts_of_rows = Regex::new(r"\d+ other rows").unwrap().replace_all(&headline, "");
        for (number, rounding) in numbers(&without_counts_of_rows) {
            prop_assert!(figures.iter().any(|figure| (figure - number).abs() <= rounding), "{number} in {headline}\n{text}");
        }
    }

    #[test]
    fn every_claim_survives_another_seed_or_says_that_it_is_close(text in scenarios()) {
        let headline = headline(&text, &[]);
        let again = run(&text, &["seed=5000", "trials=60"]);
        let is_open_loop = text.contains("poisson");
        if let Some(best) = winner(&headline).filter(|_| !headline.contains("could be chance")) {
            let best = named(&again, &best);
            for row in again.rows() {
                prop_assert!(!is_ahead(row, best, is_open_loop), "{} is ahead: {headline}\n{text}", name(row));
            }
        }
        let first = &again.rows()[0];
        if headline.starts_with(&format!("With {}, no call fails", name(first))) {
            // None in 20 trials leaves room for a loss in about one trial of seven.
            prop_assert!(mean(first, "lost") < 0.3, "{headline}\n{text}");
        }
        let price = Regex::new(r"price is that the (last call ends after|p99 latency is) .*? with (p[A-Z](?: \+ v[A-Z])?)").unwrap();
        if let (Some(best), Some(found)) = (winner(&headline), price.captures(&headline)) {
            let time = if is_open_loop { "latency_p99_s" } else { "completion_s" };
            prop_assert!(mean(named(&again, &best), time) > mean(named(&again, &found[2]), time), "{headline}\n{text}");
        }
    }
}

#[test]
fn a_rejection_with_another_status_is_not_called_a_429() {
    let text = "
        compare = ['full-jitter', 'paced']
        trials = 5
        workload.calls = 100
        server.limit.requests = { burst = 20, rate = '10/s', status = 503 }";
    assert_says(&headline(text, &[]), &["of the attempts are rejected"]);
}
