//! `--out` replaces and deletes only what an earlier run wrote, and never an input.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::Sandbox;

const ADVISE: &str = "advise --calls 100 --limit 60/min --trials 5 --policy openai";
const ROUTE: &str =
    "route: { retry_policy: { retry_on: retriable-status-codes, retriable_status_codes: [429] } }";

fn exists(sandbox: &Sandbox, name: &str) -> bool {
    sandbox.path().join(name).exists()
}

#[test]
fn a_users_file_is_refused_before_any_work() {
    let tune = "tune herd --vary policy.*.attempts=1..3";
    for (command, name) in [
        (&*format!("{ADVISE} --to python"), "policy.py"),
        (ADVISE, "advised.toml"),
        ("serve --port 0 --for 10ms", "attempts.csv"),
        ("run herd", "result.json"),
        ("run herd", "trials.csv"),
        ("run herd", "comparison.png"),
        ("explain openai", "waits.svg"),
        (tune, "tune.md"),
        ("fit log.csv", "fitted.toml"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(name, "mine");
        let ran = sandbox.call(&format!("{command} --out ."));
        assert_eq!((ran.code, ran.out.as_str()), (2, ""), "{command}");
        assert!(ran.err.contains(name), "{}", ran.err);
        assert_eq!(sandbox.read(name), "mine");
        assert_eq!(std::fs::read_dir(sandbox.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_file_that_the_command_cannot_write_is_left_alone() {
    let sandbox = Sandbox::new();
    let names = ["load.png", "envoy.yaml", "attempts.csv"];
    for name in names {
        sandbox.write(name, "mine");
    }
    for trials in [2, 3] {
        sandbox.ok(&format!(
            "run herd --trials {trials} --chart comparison --out ."
        ));
        sandbox.ok(&format!("{ADVISE} --seed {trials} --out ."));
    }
    assert_eq!(names.map(|name| sandbox.read(name)), ["mine"; 3]);
}

#[test]
fn a_file_that_was_edited_is_the_users() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{ADVISE} --out o"));
    let edited = sandbox.read("o/policy.py") + "# mine\n";
    sandbox.write("o/policy.py", &edited);
    sandbox.refuses(&format!("{ADVISE} --out o"), &["policy.py", "changed"]);
    sandbox.ok(&format!("{ADVISE} --to typescript --out o"));
    assert_eq!(sandbox.read("o/policy.py"), edited);
}

#[test]
fn an_input_is_never_replaced_even_if_we_wrote_it() {
    let sandbox = Sandbox::new();
    sandbox.write("envoy.yaml", ROUTE);
    let config = "advise --calls 100 --limit 60/min --policy envoy.yaml --to envoy --out .";
    sandbox.refuses(config, &["envoy.yaml", "input"]);
    assert_eq!(sandbox.read("envoy.yaml"), ROUTE);

    sandbox.ok(&format!("{ADVISE} --out o"));
    sandbox.refuses(
        "advise o/advised.toml --policy advised --out o/../o",
        &["input"],
    );
    sandbox.ok("run o/advised.toml --chart comparison --out o");
    let result = sandbox.read("o/result.json");
    sandbox.refuses("run o/result.json --seed 2 --out o", &["input"]);
    sandbox.ok("report o --chart tradeoff --out o");
    assert_eq!(sandbox.read("o/result.json"), result);
    for name in [
        "advised.toml",
        "trials.csv",
        "comparison.svg",
        "tradeoff.svg",
    ] {
        assert!(exists(&sandbox, &format!("o/{name}")), "{name}");
    }
}

#[test]
fn advice_that_finds_nothing_wrong_takes_the_earlier_code_away() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{ADVISE} --out o"));
    assert!(exists(&sandbox, "o/policy.py"));
    sandbox.ok("advise --calls 10 --limit 60/min --policy openai --out o");
    assert!(!exists(&sandbox, "o/policy.py") && !exists(&sandbox, "o/advised.toml"));
}

#[test]
fn a_server_that_no_one_calls_keeps_the_earlier_log() {
    let sandbox = Sandbox::new();
    let log = "time,client,call,status,reason,elapsed_s\n1.5,0,,200,served,0.1\n";
    sandbox.write("attempts.csv", log);
    sandbox.ok("serve --port 0 --for 300ms --out .");
    assert_eq!(sandbox.read("attempts.csv"), log);
}

#[test]
fn a_folder_from_before_the_manifest_is_recognised() {
    let sandbox = Sandbox::new();
    sandbox.ok("run herd --trials 2 --out o");
    sandbox.ok(&format!("{ADVISE} --out o"));
    std::fs::remove_file(sandbox.path().join("o/.retrystorm.json")).unwrap();
    let format_1 = std::fs::read("tests/it/format-1/result.json").unwrap();
    sandbox.write("o/result.json", format_1);
    let advice = sandbox.read("o/advice.json");
    // Without its list, a folder of this release is the user's.
    sandbox.refuses(&format!("{ADVISE} --out o"), &[".retrystorm.json"]);
    sandbox.write("o/advice.json", advice.replace("  \"format\": 2,\n", ""));
    sandbox.write("o/load.png", "mine");
    let edited = sandbox.read("o/policy.py") + "# mine\n";
    sandbox.write("o/policy.py", &edited);
    let chart = File::options()
        .write(true)
        .open(sandbox.path().join("o/limits.svg"));
    let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
    chart.unwrap().set_modified(tomorrow).unwrap();

    sandbox.ok("run herd --trials 3 --chart comparison --out o");
    assert!(sandbox.read("o/result.json").contains("\"trials\": 3"));
    assert!(!exists(&sandbox, "o/calls.png") && exists(&sandbox, "o/limits.svg"));
    assert_eq!(sandbox.read("o/load.png"), "mine");
    sandbox.refuses(&format!("{ADVISE} --out o"), &["policy.py"]);
    sandbox.ok(&format!("{ADVISE} --to typescript --out o"));
    assert_eq!(sandbox.read("o/policy.py"), edited);
}

#[test]
fn a_suggested_command_works_or_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.says(
        "init 'my file;x.toml'",
        &["retrystorm run 'my file;x.toml'"],
    );
    let scenario = |name: &str| {
        format!(
            "trials = 2\nserver.error_rate = 0.5\nworkload.calls = 20\npolicy.'{name}'.attempts = 1"
        )
    };
    assert!(
        !sandbox
            .call_with_input("run -", &scenario("a"))
            .err
            .contains("try:")
    );
    sandbox.write("s.toml", scenario("a, b"));
    assert!(!sandbox.call("run s.toml").err.contains("try:"));
    sandbox.write("s.toml", scenario("-a b"));
    let told = sandbox.call("run s.toml").err;
    sandbox.ok(told.split_once("try: retrystorm ").unwrap().1);
}
