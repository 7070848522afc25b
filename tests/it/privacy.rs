//! What we write says nothing of who ran it, and holds no more of a log or a config than the engine uses.

use crate::support::Sandbox;

const ROUTE: &str = "route: { retry_policy: { retry_on: 5xx, num_retries: 2 } }";

/// Five of every ten attempts are admitted.
fn log() -> String {
    let line = |i: u32| {
        let status = if i % 10 < 5 { 200 } else { 429 };
        format!("{:.2},{status}\n", f64::from(i) * 0.1 + 0.01)
    };
    "time,status\n".to_owned() + &(0..200).map(line).collect::<String>()
}

#[test]
fn no_file_holds_an_absolute_path_and_all_run_from_another_checkout() {
    let sandbox = Sandbox::new();
    let root = sandbox.path().join("first");
    std::fs::create_dir(&root).unwrap();
    sandbox.write("first/log.csv", log());
    sandbox.write("first/route.yaml", ROUTE);
    let root = root.display();
    for command in [
        format!("fit {root}/log.csv"),
        format!(
            "run {root}/out/fitted.toml --trials 2 --policy {root}/route.yaml,immediate --set policy.immediate.attempts=2 --observed {root}/log.csv"
        ),
        format!(
            "advise {root}/out/fitted.toml --policy {root}/route.yaml --set workload.file={root}/log.csv"
        ),
        format!("tune {root}/out/fitted.toml --trials 2 --vary policy.*.attempts=1..3"),
    ] {
        sandbox.ok(&format!("{command} --out {root}/out"));
    }
    let home = sandbox.path().file_name().unwrap().to_str().unwrap();
    for file in std::fs::read_dir(sandbox.path().join("first/out")).unwrap() {
        let path = file.unwrap().path();
        let bytes = std::fs::read(&path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(home), "{path:?}");
    }
    std::fs::rename(sandbox.path().join("first"), sandbox.path().join("second")).unwrap();
    for file in ["fitted.toml", "result.json", "tune.json"] {
        let result = sandbox.json(&format!("run second/out/{file} --trials 1"));
        assert_eq!(result["rows"][0]["metrics"]["calls"]["mean"], 200.0);
        assert_eq!(result["scenario"]["workload"]["file"], "second/log.csv");
    }
}

#[test]
fn a_sweep_over_logs_is_saved_and_runs_again() {
    let sandbox = Sandbox::with(
        "trials = 1
        compare = 'openai'
        workload = { kind = 'replay', file = 'a.csv' }
        vary.'workload.file' = ['a.csv', 'b.csv']",
    );
    sandbox.write("a.csv", "time\n1.5\n");
    sandbox.write("b.csv", "time\n1.5\n2.5\n");
    sandbox.ok("run s.toml --out deep/out");
    let report = sandbox.call("report deep/out --out redrawn");
    assert!(
        report.code == 0 && !report.err.contains("cannot read"),
        "{}",
        report.err
    );
    let again = sandbox.json("run redrawn/result.json");
    assert_eq!(again["rows"][1]["metrics"]["calls"]["mean"], 2.0);
}

#[test]
fn shards_from_two_machines_merge_wherever_they_are_collected() {
    let sandbox = Sandbox::new();
    for machine in [1, 2] {
        std::fs::create_dir(sandbox.path().join(machine.to_string())).unwrap();
        sandbox.write(&format!("{machine}/log.csv"), log());
        let scenario =
            "trials = 1\nworkload = { kind = 'replay', file = 'log.csv' }\nvary.seed = [1, 2]";
        sandbox.write(&format!("{machine}/s.toml"), scenario);
        sandbox.ok(&format!(
            "run {machine}/s.toml --shard {machine}/2 --chart comparison --out {machine}/out"
        ));
    }
    assert_eq!(
        sandbox.json("merge 1/out 2/out")["verdicts"][1]["point"]["seed"],
        2
    );
}

#[cfg(unix)]
#[test]
fn a_result_outside_the_home_folder_does_not_name_its_owner() {
    let sandbox = Sandbox::new();
    let home = sandbox.path().join("alice");
    std::fs::create_dir(&home).unwrap();
    sandbox.write("alice/log.csv", log());
    sandbox.write(
        "alice/s.toml",
        "trials = 1\nworkload = { kind = 'replay', file = 'log.csv' }",
    );
    for line in [
        "run s.toml --chart comparison --out ../out",
        "run ../out/result.json",
    ] {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_retrystorm"));
        command
            .current_dir(&home)
            .env("HOME", &home)
            .args(line.split(' '))
            .assert()
            .success();
    }
    assert!(sandbox.read("out/result.json").contains("\"~/log.csv\""));
}
