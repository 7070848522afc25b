//! Presets, `--set`, and the spellings of values.

use serde_json::json;

use crate::support::*;

#[test]
fn tables_merge_by_their_rules() {
    let sandbox = Sandbox::with(
        "trials = 1\nserver.limit.r = { burst = 5, rate = '1/s' }\n[policy]\na.use = 'paced'\nb = { use = 'a', attempts = 2 }",
    );
    for (flags, pointer, expected) in [
        (
            "--set policy.a.backoff.cap=3s",
            "/policy/b/backoff/cap",
            json!("3s"),
        ),
        (
            "--set \"policy.a.backoff={cap='3s'}\"",
            "/policy/b/backoff/cap",
            json!("3s"),
        ),
        (
            "--set policy.b.backoff.cap=2s --set policy.a.backoff.cap=3s",
            "/policy/b/backoff/cap",
            json!("2s"),
        ),
        ("--set policy.a.attempts=9", "/policy/b/attempts", json!(2)),
        (
            "--set 'policy.*.attempts=9'",
            "/policy/b/attempts",
            json!(9),
        ),
        (
            "--set policy.a.pace.0.rate=50%",
            "/policy/a/pace/rate",
            json!("50%"),
        ),
        (
            "--set policy.a.pace.1.rate=3/s",
            "/policy/a/pace/1/rate",
            json!("3/s"),
        ),
        ("--set policy.a.pace=false", "/policy/a/pace", json!([])),
        (
            "--set \"policy.a.backoff.jitter={add='1s'}\"",
            "/policy/a/backoff/jitter",
            json!({ "add": "1s" }),
        ),
        (
            "--set policy.a.backoff.kind=decorrelated",
            "/policy/a/backoff/jitter",
            json!("none"),
        ),
        (
            "--set \"server.limit.r={kind='quota',limit=9}\"",
            "/server/limit/r/limit",
            json!(9),
        ),
        (
            "--set server.latency.exponential=1s --set \"server.latency={uniform=[0,'1s']}\"",
            "/server/latency",
            json!({ "uniform": ["0s", "1s"] }),
        ),
        (
            "--policy openai@1.109 --set policy.openai@1.109.attempts=7",
            "/policy/openai@1.109/attempts",
            json!(7),
        ),
        ("--burst 7", "/server/limit/r/burst", json!(7)),
    ] {
        assert_eq!(
            sandbox.json(&format!("run s.toml {flags}"))["scenario"].pointer(pointer),
            Some(&expected),
            "{flags}"
        );
    }
}

#[test]
fn spellings_mean_the_same() {
    let completion = |settings: &[&str]| {
        mean(
            &shipped("herd", &[&["trials=1"], settings].concat()).rows()[3],
            "completion_s",
        )
    };
    for rate in [
        "10 / sec",
        "100/10s",
        "0.6k/min",
        "36k/h",
        "0.864M/d",
        "10r/s",
        "600 RPM",
        "10 requests per second",
    ] {
        assert_eq!(
            completion(&[&format!("server.limit.requests.rate={rate}")]),
            8.0,
            "{rate}"
        );
    }
    for time in ["90s", "1m30s", "1.5 m", "90000ms", "1 min 30 sec"] {
        assert_eq!(
            completion(&[&format!("server.service={time}")]),
            98.0,
            "{time}"
        );
    }
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let sandbox = Sandbox::new();
    let text = include_str!("../../scenarios/herd.toml");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        sandbox.write("herd.toml", bytes);
        assert_eq!(
            sandbox.json("run herd.toml --trials 3"),
            sandbox.json("run herd --trials 3")
        );
    }
}

#[test]
fn draws_have_their_means() {
    let folded = (2.0 / std::f64::consts::PI).sqrt();
    let log_normal = 0.125f64.exp();
    let log_normal_sd = log_normal * 0.25f64.exp_m1().sqrt();
    for (draw, mean, sd) in [
        ("uniform = ['1s', '4s']", 2.5, 3.0 / 12f64.sqrt()),
        ("exponential = '2s'", 2.0, 2.0),
        (
            "normal = { mean = 0, sd = '1s' }",
            folded,
            (1.0 - folded * folded).sqrt(),
        ),
        (
            "lognormal = { median = '1s', sigma = 0.5 }",
            log_normal,
            log_normal_sd,
        ),
        (
            "lognormal = { median = '1s', p99 = '3.2s' }",
            log_normal,
            log_normal_sd,
        ),
    ] {
        let results = run(
            &format!("workload.calls = 100\npolicy.p.attempts = 1\nserver.service = {{ {draw} }}"),
            &[],
        );
        assert_agrees(
            &results.rows()[0],
            "latency_mean_s",
            Reference::exact(mean, sd / 100f64.sqrt()),
        );
    }
}
