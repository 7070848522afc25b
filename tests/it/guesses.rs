//! Guesses with a range: whether the conclusion holds across it, and where it breaks.

use crate::headline::STALL;
use crate::support::Sandbox;

/// One attempt each: exactly the burst gets through.
const BURST: &str = "
    trials = 10
    require = 'lost == 0'
    workload.calls = 37
    server.limit.requests = { burst = 60, rate = '1/s' }
    policy.once.attempts = 1
    assumed.'server.limit.requests.burst' = { why = 'from the docs', range = [10, 100] }
";

#[test]
fn it_finds_the_exact_whole_number_at_which_the_verdict_breaks() {
    let parts = [
        "PASS: once meets `lost == 0`, but that depends on the guess for the limit's burst",
        "holds down to server.limit.requests.burst = 37. At 36, once fails `lost == 0` (calls lost: 1)",
        "from the docs (server.limit.requests.burst, from 10 to 100)",
    ];
    Sandbox::with(BURST).says("run s.toml", &parts);
}

#[test]
fn a_range_that_holds_says_so_and_an_override_ends_the_guess() {
    let sandbox = Sandbox::with(BURST);
    sandbox.says(
        "run s.toml --calls 10",
        &["The verdict holds across the range of the limit's burst"],
    );
    for flags in [
        "--burst 50",
        "--vary server.limit.requests.burst=40,50",
        "--skip-ranges",
    ] {
        assert!(
            sandbox
                .json(&format!("run s.toml {flags}"))
                .get("sensitivity")
                .is_none(),
            "{flags}"
        );
    }
    sandbox.says("run s.toml --skip-ranges", &["not checked"]);
}

#[test]
fn a_failing_run_says_what_would_make_it_pass() {
    let ran = Sandbox::with(BURST).call("run s.toml --calls 75 --format markdown");
    assert_eq!(ran.code, 1);
    assert!(
        ran.out
            .contains("holds up to server.limit.requests.burst = 74. At 75, once meets"),
        "{}",
        ran.out
    );
}

#[test]
fn each_figure_across_a_range_is_that_of_a_plain_run_with_that_value() {
    let guesses = "
        [assumed]
        server.workers = { range = [2, 9] }
        server.latency = { why = 'one region', range = ['0ms', '5ms'] }";
    let sandbox = Sandbox::with(&format!(
        "compare = ['thrice']{}{guesses}",
        STALL.replace("workers = 2", "workers = 8")
    ));
    let checked = &sandbox.json("run s.toml")["sensitivity"]["guesses"][0];
    assert_eq!(checked["key"], "server.workers");
    let outcomes = checked["outcomes"].as_array().unwrap();
    for outcome in outcomes {
        let plain = sandbox.json(&format!(
            "run s.toml --set server.workers={} --skip-ranges",
            outcome["value"]
        ));
        for metric in ["lost", "collapsed"] {
            assert_eq!(
                outcome["rows"][0]["metrics"][metric],
                plain["rows"][0]["metrics"][metric]
            );
        }
    }
    assert!(outcomes[0]["change"] == "worse" && outcomes[outcomes.len() - 1]["change"].is_null());
    sandbox.says(
        "run s.toml --out out",
        &[
            "The number of workers matters most",
            "holds across the range of the network latency",
        ],
    );
    assert!(sandbox.read("out/guesses.svg").contains("server.workers"));
}

#[test]
fn guesses_that_hold_alone_are_also_tried_together() {
    let text =
        BURST.replace("[10, 100]", "[40, 100]") + "assumed.'workload.calls' = { range = [30, 55] }";
    Sandbox::with(&text).says(
        "run s.toml",
        &["But with server.limit.requests.burst = 40 and workload.calls = 55 together, once fails `lost == 0` (calls lost: 15)"],
    );
}

#[test]
fn a_variant_that_sets_the_key_keeps_its_value() {
    let text = format!("{BURST}variant.sure.server.limit.requests.burst = 50");
    Sandbox::with(&text).says("run s.toml", &["The verdict holds across the range"]);
}

#[test]
fn it_says_when_another_row_takes_the_lead() {
    // Pacing at 10/s loses nothing only while the limit really is that high.
    let text = "
        trials = 10
        workload.calls = 60
        server.limit.requests = { burst = 1, rate = '12/s' }
        policy.brisk = { attempts = 1, pace = { rate = '10/s', burst = 1 } }
        policy.gentle = { attempts = 1, pace = { rate = '4/s', burst = 1 } }
        assumed.'server.limit.requests.rate' = { range = ['300/min', '20/s'] }";
    let found = Sandbox::with(text).json("run s.toml");
    for outcome in found["sensitivity"]["guesses"][0]["outcomes"]
        .as_array()
        .unwrap()
    {
        let lost = outcome["rows"][0]["metrics"]["lost"]["mean"]
            .as_f64()
            .unwrap();
        assert_eq!(
            outcome["change"].is_null(),
            lost == 0.0,
            "{}",
            outcome["value"]
        );
    }
    Sandbox::with(text).says(
        "run s.toml",
        &[
            "The best is brisk",
            "holds down to server.limit.requests.rate = 6",
        ],
    );
}

#[test]
fn a_providers_burst_is_a_guess_with_a_range_that_advise_uses_too() {
    let sandbox = Sandbox::with(
        "trials = 5\ncompare = ['openai']\nworkload.calls = 30\nserver.use = 'slack'",
    );
    let assumed = &sandbox.json("run s.toml")["scenario"]["assumed"];
    assert_eq!(
        assumed["server.limit.requests.burst"]["range"],
        serde_json::json!([8, 50])
    );
    sandbox.says("run s.toml", &["holds down to server.limit.requests.burst"]);
    let doubts = sandbox.json("advise s.toml")["doubts"].to_string();
    assert!(
        doubts.contains("server.limit.requests.burst = 8"),
        "{doubts}"
    );
    assert!(
        sandbox
            .json("run s.toml --burst 50")
            .get("sensitivity")
            .is_none()
    );
}

#[test]
fn merged_shards_are_checked_as_one_run_is() {
    let sandbox = Sandbox::with(&format!("{BURST}vary.'workload.calls' = [20, 37]"));
    for shard in 1..=2 {
        sandbox.ok(&format!("run s.toml --shard {shard}/2 --out {shard}"));
    }
    let whole = sandbox.json("run s.toml");
    assert!(whole["sensitivity"].is_object());
    assert_eq!(sandbox.json("merge 1 2"), whole);
}

#[test]
fn a_range_that_cannot_be_is_refused() {
    for (guess, words) in [
        (
            "'server.workers' = { range = [8, 12] }",
            "must include the scenario's value, which is 2",
        ),
        ("'server.workers' = { range = [0, 12] }", "with 0"),
        ("'server.workers' = { range = [2] }", "two different values"),
        ("'server.workers' = { range = '1..4' }", "as in [8, 12]"),
        ("'server.wrokers' = { range = [1, 4] }", "workers"),
        ("'server.workers' = { why = 'x', rnage = [1, 4] }", "range"),
        (
            "'server.service' = { range = ['5ms', '1s'] }",
            "server.service.exponential",
        ),
    ] {
        let text =
            format!("server = {{ workers = 2, service.exponential = '10ms' }}\nassumed.{guess}");
        Sandbox::with(&text).refuses("run s.toml", &[words]);
    }
}

#[test]
fn a_smaller_burst_and_a_window_together_make_a_smaller_window() {
    let flags = "--calls 50 --limit 60/min --policy once --trials 10 --require lost<=45";
    let sandbox = Sandbox::with("policy.once.attempts = 1");
    let together = &sandbox.json(&format!("run s.toml {flags}"))["sensitivity"]["together"];
    assert_eq!(together["rows"][0]["metrics"]["lost"]["mean"], 40.0);
}

#[test]
fn an_end_that_cannot_be_tried_is_named() {
    let text = "
        trials = 2
        server.fault.blip = { kind = 'errors', from = '10s', to = '20s' }
        policy.once.attempts = 1
        variant.early = {}
        variant.late.server.fault.blip.from = '15s'
        assumed.'server.fault.blip.to' = { range = ['12s', '21s'] }";
    Sandbox::with(text).says("run s.toml", &["server.fault.blip.to = 12s was not tried"]);
}

#[test]
fn among_many_rows_any_that_fails_changes_the_verdict() {
    let text = BURST.replace("policy.once", "policy.patient.hint = {}\npolicy.once");
    Sandbox::with(&text).says(
        "run s.toml --vary policy.once.timeout=1s..13s:1s",
        &["but that depends on the guess"],
    );
}

const BUCKET_OR_WINDOW: &str = r#"trials = 3
workload.calls = 200
server.limit.r = { burst = 60, rate = "60/min" }
policy.even = { attempts = 1, pace = { rate = "50/min" } }
[assumed]
"server.limit.r.kind" = { why = "a guess", range = ["token-bucket", "fixed-window"] }
"server.limit.r.burst" = { why = "a guess", range = [10, 60] }
"#;

/// A window of 10 a minute would reject most calls at 50 a minute. One of 10 in ten seconds rejects none.
#[test]
fn a_smaller_burst_and_a_window_together_keep_the_limits_rate() {
    let said = Sandbox::with(BUCKET_OR_WINDOW).ok("run s.toml");
    assert!(!said.contains("calls fail"), "{said}");
}

#[test]
fn a_guess_about_a_buckets_burst_is_no_error_once_the_limit_is_a_window() {
    Sandbox::with(BUCKET_OR_WINDOW)
        .ok(r#"run s.toml --set 'server.limit.r={kind="fixed-window",limit=60,window="1m"}'"#);
}
