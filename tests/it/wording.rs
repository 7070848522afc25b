//! Text as a stranger reads it.

use retrystorm::Preset;

use crate::support::Sandbox;

const CHAIN: &str = "
    trials = 10
    compare = ['mobile']
    workload.calls = 1
    server = { depends_on = 'db', policy = 'gw' }
    service.db = { service = '1ms', error_rate = 1.0 }
    policy.mobile.attempts = 3
    policy.gw.attempts = 4";

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn explain_follows_a_chain() {
    let sandbox = Sandbox::with(CHAIN);
    assert!(sandbox.ok("explain s.toml").contains("12 attempts at db"));
    let attempts = &sandbox.json("run s.toml")["rows"][0]["services"]["db"]["metrics"]["attempts"];
    assert_eq!(attempts["max"], 12.0);
}

#[test]
fn run_gives_every_warning_that_explain_gives() {
    let mut checked = 0;
    for scenario in [
        "pods --set workload.clients=20",
        "jitter-cap",
        "herd-three-attempts",
        "herd-sdks",
    ] {
        let sandbox = Sandbox::new();
        let warned = sandbox.call(&format!("run {scenario} --trials 1")).err;
        let explained = sandbox.ok(&format!("explain {scenario} --format markdown"));
        for warning in explained
            .lines()
            .filter_map(|line| line.strip_prefix("- **Warning:** "))
        {
            assert!(warned.contains(warning), "{scenario}: {warning}\n{warned}");
            checked += 1;
        }
    }
    assert!(checked > 5);
}

#[test]
fn a_shipped_title_holds_no_figure_that_a_flag_could_change() {
    for scenario in Preset::scenarios() {
        let table: toml::Table = scenario.text.parse().unwrap();
        let title = table["description"].as_str().unwrap();
        let rest = title
            .replace("429 or 402", "")
            .replace("Retry-After: 0", "");
        assert!(!rest.contains(|c: char| c.is_ascii_digit()), "{title}");
    }
}

#[test]
fn counts_and_units_read_as_english() {
    let text = "
        workload = { calls = 2, cost.input_tokens = 5 }
        server = { workers = 1, service = '1s', limit.tpm = { unit = 'input_tokens', burst = 30000, rate = '30000/min' } }
        policy.p = { attempts = 2, budget = { tokens = 5, retry_cost = 0 } }";
    let out = on_one_line(&Sandbox::with(text).ok("explain s.toml"));
    assert!(
        out.contains("at 30,000/min, counting input_tokens; 1 worker;"),
        "{out}"
    );
    assert!(out.contains("a retry costs nothing"), "{out}");
}

#[test]
fn a_long_name_is_never_split_across_lines() {
    let name = "exponential-backoff-with-full-jitter-and-a-shared-retry-budget-of-ten-percent";
    let text = format!(
        "workload.clients = 50\nserver.limit.r = {{ burst = 5, rate = '5/s' }}\npolicy.{name}.use = 'full-jitter'"
    );
    let out = Sandbox::with(&text).ok("run s.toml --trials 5 --vary workload.clients=40,50");
    let lines = || out.lines().filter(|line| line.contains("exponential-"));
    assert!(lines().count() >= 2);
    assert!(lines().all(|line| line.contains(name)), "{out}");
}

#[test]
fn no_control_character_reaches_a_terminal() {
    let name = r"\u001b[31mred\u001b]0;title\u0007\u009b1m\u007f\r";
    let text = format!(
        "trials = 1\npolicy.\"{name}\".attempts = 1\nbackground.\"{name}\" = {{ calls = 1, policy.attempts = 1 }}
        server.limit.\"{name}\" = {{ burst = 1, rate = '1/s' }}"
    );
    let sandbox = Sandbox::with(&text);
    for (command, formats) in [
        ("run s.toml", &["table", "csv", "json", "markdown"][..]),
        ("trace s.toml", &["text", "csv", "jsonl"]),
        ("explain s.toml", &["table", "markdown"]),
        (
            "tune s.toml --vary policy.*.attempts=1..2",
            &["table", "json", "markdown"],
        ),
    ] {
        for format in formats {
            let ran = sandbox.call(&format!("{command} --format {format}"));
            assert!(ran.out.contains("red"), "{command} {format}: {}", ran.err);
            let all = ran.out + &ran.err;
            assert!(
                !all.contains(|c: char| c.is_control() && c != '\n'),
                "{command} {format}"
            );
        }
    }
    let policy = &sandbox.json("run s.toml")["rows"][0]["policy"];
    assert!(policy.as_str().unwrap().ends_with("\u{9b}1m\u{7f}\r"));
}
