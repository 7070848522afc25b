//! From a log back to the limit and the client that made it.

use proptest::prelude::*;
use serde_json::Value;

use crate::support::*;

/// Simulates `calls` against `server`, and saves the trace as `log.csv`.
fn logged(calls: &str, server: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "workload = {{ {calls} }}\npolicy.once.attempts = 1\n[server]\n{server}"
    ));
    sandbox.write(
        "log.csv",
        sandbox.ok(&format!("trace s.toml --format csv {flags}")),
    );
    sandbox
}

fn poisson(rate: f64, seconds: f64) -> String {
    format!("kind = 'poisson', rate = '{rate:.3}/s', duration = '{seconds:.3}s'")
}

fn numbers(limit: &Value) -> Vec<f64> {
    limit["numbers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|number| number["value"].as_f64().unwrap())
        .collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_limit_comes_back_from_its_trace(kind in 0..6_usize, size in 5..120_u32, tenths in 5..300_u32, overload in 1.4..3.0_f64, seed in 0..1000_u32) {
        let window = f64::from(tenths) / 10.0;
        let rate = f64::from(size) / window;
        let kinds = ["token-bucket", "fixed-window", "fixed-window", "fixed-window", "sliding-log", "sliding-counter"];
        let start = ["", "", ", start = 'first'", ", start = 'random'", "", ""][kind];
        let (keys, period) = if kind == 0 { (format!("burst = {size}, rate = '{rate:.4}/s'"), rate) } else { (format!("limit = {size}, window = '{window}s'{start}"), window) };
        let server = format!("limit.l = {{ kind = '{}', {keys} }}", kinds[kind]);
        let sandbox = logged(&poisson(rate * overload, window * 20.0), &server, &format!("--seed {seed}"));
        let best = &sandbox.json("fit log.csv")["candidates"][0]["limits"][0];
        prop_assert_eq!(&best["settings"]["kind"], kinds[kind], "{} gave {}", server, best);
        for (fitted, real) in numbers(best).into_iter().zip([size.into(), period]) {
            prop_assert!((fitted / real - 1.0).abs() <= 0.05, "{} gave {}", server, best);
        }
    }
}

#[test]
fn unit_scope_and_counted_rejections_come_back() {
    let traffic = poisson(20.0, 90.0);
    for (calls, server, expected) in [
        (
            "clients = 4",
            "limit.l = { burst = 5, rate = '2/s', scope = 'client' }",
            "token bucket of burst 5 at 2/s, per client",
        ),
        (
            "clients = 4",
            "limit.l = { kind = 'sliding-log', limit = 40, window = '2s', count_rejected = true }",
            "sliding log of 40 per 2s, counting rejections",
        ),
        (
            "clients = 1",
            "service = { exponential = '1s' }\nlimit.l = { kind = 'concurrency', limit = 12 }",
            "at most 12 in progress",
        ),
        (
            "clients = 1",
            "limit.l = { kind = 'quota', limit = 700 }",
            "quota of 700",
        ),
    ] {
        logged(&format!("{traffic}, {calls}"), server, "")
            .says("fit log.csv", &[&format!("Best fit: {expected}.")]);
    }
}

/// A bucket written out by hand, whose log has stamps that are off by up to 2 ms and no cost for rejections.
#[test]
fn a_limit_on_tokens_comes_back_through_noisy_stamps_and_its_scenario_runs() {
    let mut log = "time_s,status,total_tokens\n".to_owned();
    let mut level: f64 = 30_000.0;
    for n in 0..1500_u32 {
        let tokens = f64::from(100 + n * 7919 % 1800);
        level = (level + 500.0).min(30_000.0);
        let status = if level >= tokens { 200 } else { 429 };
        level -= if status == 200 { tokens } else { 0.0 };
        log += &format!(
            "{:.3},{status},{tokens}\n",
            f64::from(n) + f64::from(n * 31 % 3) / 1e3
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", &log);
    let settings = &sandbox.json("fit log.csv --out out")["candidates"][0]["limits"][0]["settings"];
    assert_eq!([&settings["unit"], &settings["rate"]], ["tokens", "500/s"]);
    assert!(
        (settings["burst"].as_f64().unwrap() / 30_000.0 - 1.0).abs() < 0.01,
        "{settings}"
    );
    let rejected = sandbox.json("run out/fitted.toml --trials 2 --set policy.*.attempts=1")["rows"]
        [0]["metrics"]["rejected"]["mean"]
        .as_f64()
        .unwrap();
    assert!(
        (rejected / log.matches(",429,").count() as f64 - 1.0).abs() < 0.05,
        "{rejected}"
    );
    assert!(sandbox.read("out/fit.svg").contains("token bucket"));
}

#[test]
fn a_second_limit_is_found_where_one_is_not_enough() {
    let server = "limit.a = { burst = 10, rate = '10/s' }\nlimit.b = { kind = 'fixed-window', limit = 400, window = '60s' }";
    logged(&poisson(20.0, 240.0), server, "").says(
        "fit log.csv",
        &[
            "token bucket of burst 10 at 10/s",
            "; and ",
            "fixed window of 400 per 60s",
        ],
    );
}

#[test]
fn it_says_when_a_log_cannot_answer() {
    let random = logged(
        &poisson(20.0, 60.0),
        "error_rate = '30%'\nerror_status = 429",
        "",
    );
    random.says(
        "fit log.csv --out out",
        &["No limit explains this log", "no durations", "To find out"],
    );
    assert!(!random.path().join("out/fitted.toml").exists());
    logged("calls = 25", "limit.l = { burst = 20, rate = '10/s' }", "").says(
        "fit log.csv",
        &["too few rejections", "up to 20 within a second"],
    );
    logged("calls = 100", "limit.l = { burst = 20, rate = '10/s' }", "")
        .says("fit log.csv", &["equally well", "a longer log"]);
}

#[test]
fn hints_settle_what_the_answers_leave_open() {
    let line = |n: u32| {
        if n < 30 {
            format!("{n}.5,200,\n")
        } else {
            format!("{n}.5,429,{}\n", 600 - n)
        }
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        "time_s,status,retry_after\n".to_owned() + &(0..90).map(line).collect::<String>(),
    );
    let fit = sandbox.json("fit log.csv");
    let is_tied = |candidate: &&Value| candidate["settled_by"].is_string();
    let tied: Vec<_> = fit["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_tied)
        .map(|candidate| numbers(&candidate["limits"][0]))
        .collect();
    // A quota, or a window of any length past 90 s, would give the same answers.
    assert!(
        tied.contains(&vec![30.0, 600.0]) && tied.iter().all(|numbers| numbers.len() == 2),
        "{fit}"
    );
    assert_eq!(fit["candidates"][0]["hints_predicted"], 1.0);
}

#[test]
fn the_service_time_and_the_client_come_back() {
    let server = "latency = '10ms'\nservice = '300ms'\nretry_after = 'none'\nlimit.l = { burst = 20, rate = '10/s' }";
    let sandbox = logged(
        "calls = 300, spread = '5s'",
        server,
        "--policy openai --set policy.openai.attempts=4",
    );
    let fit = sandbox.json("fit log.csv --out out");
    assert!((fit["timing"]["service_median"].as_f64().unwrap() - 0.3).abs() < 1e-6);
    assert_eq!(fit["client"]["gives_up_after"], 4);
    assert!(
        fit["client"]["nearest_presets"]
            .as_array()
            .unwrap()
            .contains(&"openai".into()),
        "{}",
        fit["client"]
    );
    sandbox.says(
        "run out/fitted.toml --policy logged --observed log.csv",
        &["lies within the spread", "predict 100%"],
    );
    // The log shows the waits, and not which library made them.
    assert_eq!(
        sandbox.json("advise out/fitted.toml --trials 3")["settings"],
        serde_json::json!([])
    );
}

#[test]
fn observed_tells_limits_apart_whose_totals_agree() {
    let sandbox = logged(
        &poisson(20.0, 60.0),
        "limit.l = { kind = 'sliding-log', limit = 100, window = '10s' }",
        "",
    );
    sandbox.says("run s.toml --trials 2 --observed log.csv --set \"server.limit.l={ kind = 'token-bucket', burst = 10, rate = '10/s' }\"", &["do not explain this log"]);
    sandbox.says(
        "run s.toml --trials 2 --observed log.csv --vary server.limit.l.limit=90,100,110",
        &["limit = 100 predict best"],
    );
}

#[test]
fn server_errors_come_back() {
    let sandbox = logged(
        &poisson(20.0, 200.0),
        "error_rate = '25%'\nlimit.l = { burst = 20, rate = '10/s' }",
        "",
    );
    // Four standard errors, of 2,000 attempts.
    assert!(
        (sandbox.json("fit log.csv --out out")["error_rate"]
            .as_f64()
            .unwrap()
            - 0.25)
            .abs()
            < 0.04
    );
    assert!(sandbox.read("out/fitted.toml").contains("error_rate = 0.2"));
}
