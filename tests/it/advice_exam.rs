//! Advice against the fix that an expert would choose, on another seed and with the traffic twice as long.

use proptest::prelude::*;
use retrystorm::Preset;
use serde_json::Value;

use crate::support::{Sandbox, seeded};

/// For each shipped scenario: the flags that pose the problem, and those that make the expert's fix.
const EXAM: [(&str, &str, &str); 41] = [
    (
        "aws-jitter",
        "--set workload.clients=40",
        "--policy full-jitter",
    ),
    (
        "black-hole",
        "--set variant=least-loaded",
        "--policy one-retry-elsewhere",
    ),
    ("broker-restart", "", "--policy spread-out"),
    (
        "cache-flush",
        "--set variant=as-it-is --set workload.duration=60s",
        "--set server.policy.attempts=1",
    ),
    (
        "call-chain",
        "--set variant=every-layer",
        "--set 'policy.three-attempts.budget={tokens=10,per_call=0.1}'",
    ),
    ("consul", "", "--policy windowed"),
    ("counts-rejections", "", "--policy patient"),
    (
        "date-form",
        "--set server.retry_after=date",
        "--set policy.hint-then-jitter.attempts=10",
    ),
    (
        "db-failover",
        "--set variant=defaults --set workload.rate=400/s",
        "--set policy.database.attempts=1 --set policy.database.wraps.pool.max_wait=500ms",
    ),
    ("gateway-fallback", "", "--policy cool-down"),
    ("github-crawl", "", "--policy careful-paced"),
    ("herd", "", "--policy retry-after"),
    ("herd-retry-after", "", "--policy retry-after"),
    ("herd-sdks", "", "--set policy.openai.attempts=12"),
    ("herd-three-attempts", "", "--policy full-jitter"),
    ("jitter-cap", "", "--policy capped-then-scaled"),
    ("job-queue", "", "--policy rate-limited"),
    (
        "late-autoscaling",
        "--set variant=long-queues --set workload.duration=5m",
        "--policy budgeted",
    ),
    (
        "limit-kinds",
        "--set variant=fixed-window",
        "--policy retry-after",
    ),
    ("llm-batch", "", "--policy paced"),
    (
        "llm-job",
        "--set workload.calls=15000 --set background.chat.duration=10m",
        "--policy paced",
    ),
    (
        "metastable",
        "--set workload.duration=150s",
        "--policy budget",
    ),
    (
        "mobile-gateway",
        "--set variant=slow-zone --set workload.rate=300/s --set workload.phase=false",
        "",
    ),
    ("nested-retries", "", "--policy sdk-patient"),
    (
        "out-of-credit",
        "--set server.limit.credit.status=429",
        "--policy careful",
    ),
    ("outage", "--set workload.rate=60/s", "--policy breaker"),
    (
        "pods",
        "--set workload.clients=5",
        "--set 'policy.pacer-per-pod.pace={rate=\"1.9/s\",burst=2}'",
    ),
    (
        "polling-fleet",
        "--set variant=left-alone",
        "--policy long-backoff",
    ),
    ("pool-reconnect", "", "--policy background-connect"),
    (
        "priority-shedding",
        "--set variant=long-queue --server",
        "--set 'server.queue={size=100,order=\"priority\",shed_retries_first=true}'",
    ),
    (
        "probes-that-kill",
        "--set variant=strict-liveness --set workload.duration=150s --server",
        "--set server.probe.restart=false",
    ),
    (
        "public-api",
        "--set variant=global-no-hint --server",
        "--set 'server.limit.requests={scope=\"key\",burst=10,rate=\"1/s\"}' --set server.retry_after=seconds",
    ),
    (
        "reconnect",
        "--set variant=always-5s --server",
        "--set 'server.retry_after={wait=\"exact\",jitter={add=\"15s\"}}'",
    ),
    (
        "retry-after-zero",
        "",
        "--set policy.obedient.hint.min=500ms",
    ),
    (
        "retry-budgets",
        "--set server.error_rate=0.1",
        "--policy budget",
    ),
    (
        "rolling-deploy",
        "--set variant=four-at-a-time --set workload.duration=3m",
        "--policy budgeted",
    ),
    ("shared-pause", "", "--policy shared-pause-jitter"),
    (
        "short-lived-budget",
        "--set workload.clients=10",
        "--policy with-budget",
    ),
    (
        "slow-zone",
        "--set variant=round-robin --set workload.duration=110s",
        "--policy retry-elsewhere",
    ),
    ("spend-cap", "", "--policy careful"),
    ("spike", "", "--policy long-backoff"),
];

/// A row's figures. Calls that are late count as failed.
#[derive(Debug)]
struct Outcome {
    failed_share: f64,
    collapsed: f64,
    backlog_growth: f64,
    goodput: Option<f64>,
    completion: f64,
}

impl Outcome {
    fn of(row: &Value) -> Self {
        let mean = |metric: &str| row["metrics"][metric]["mean"].as_f64();
        Self {
            failed_share: mean("lost_or_late").or(mean("lost")).unwrap() / mean("calls").unwrap(),
            collapsed: mean("collapsed").unwrap_or(0.0),
            backlog_growth: mean("backlog_growth").unwrap_or(0.0),
            goodput: mean("goodput"),
            completion: mean("completion_s").unwrap(),
        }
    }
}

fn json_of(sandbox: &Sandbox, line: &str) -> Value {
    let ran = sandbox.call(&format!("{line} --format json"));
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{line}\n{}", ran.err))
}

/// The flags for an independent run: another seed, the patience that the advice assumed, and an open loop twice as long.
fn rerun_flags(sandbox: &Sandbox, problem: &str, advice: &Value, trials: u32) -> String {
    let mut flags = format!("--seed 99 --trials {trials} --skip-ranges");
    if let Some(seconds) = advice["assumed_latency_slo_s"].as_f64() {
        flags += &format!(" --set workload.latency_slo={seconds}s");
    }
    let as_run = json_of(sandbox, &format!("run {problem} --trials 1 --skip-ranges"));
    let workload = &as_run["scenario"]["workload"];
    if let Some(duration) = workload["duration"]
        .as_str()
        .filter(|_| workload["kind"] != "connected")
    {
        flags += &format!(" --set workload.duration={duration}{duration} --set horizon=24h");
    }
    flags
}

fn sit(name: &str, flags: &str, fix: &str) {
    let sandbox = Sandbox::new();
    let advice = json_of(
        &sandbox,
        &format!("advise {name} {flags} --trials 4 --out out"),
    );
    let problem = format!("{name} {}", flags.replace("--server", ""));
    let today = format!("{problem} --policy {}", advice["policy"]);
    let trials = if advice["current"]["figures"][0]["calls"].as_f64() > Some(4000.0) {
        1
    } else {
        10
    };
    let rerun = rerun_flags(&sandbox, &today, &advice, trials);
    let last_row = |arguments: &str| {
        let result = json_of(&sandbox, &format!("run {arguments} {rerun}"));
        Outcome::of(result["rows"].as_array().unwrap().last().unwrap())
    };
    let ours = last_row(if advice["advised"].is_null() {
        &today
    } else {
        "out/advised.toml"
    });
    let expert = last_row(&format!(
        "{} {fix}",
        if fix.contains("--policy") {
            &problem
        } else {
            &today
        }
    ));
    let context = format!(
        "{name}: {}\n{ours:?}\n{expert:?}",
        advice["advised"]["actions"]
    );
    assert!(
        ours.collapsed == 0.0 && ours.backlog_growth < 0.05,
        "{context}"
    );
    assert!(
        ours.failed_share <= 1.25 * expert.failed_share + 0.002,
        "{context}"
    );
    if ours.goodput.is_none() && expert.failed_share == 0.0 {
        assert!(
            ours.completion <= 1.25 * expert.completion + 1.0,
            "{context}"
        );
    }
}

#[test]
fn the_exam_covers_every_shipped_scenario() {
    let mut shipped: Vec<_> = Preset::scenarios()
        .iter()
        .map(|preset| preset.name)
        .collect();
    shipped.sort_unstable();
    assert_eq!(shipped, EXAM.map(|(name, ..)| name));
}

#[test]
fn advice_does_about_as_well_as_the_expert() {
    let failed = EXAM
        .iter()
        .filter(|(name, flags, fix)| std::panic::catch_unwind(|| sit(name, flags, fix)).is_err());
    assert_eq!(failed.map(|(name, ..)| *name).collect::<Vec<_>>(), [""; 0]);
}

/// A service in trouble: with one of several faults, perhaps replicas, a dependency and a pool, under a policy that may make things worse.
fn troubled_service() -> impl Strategy<Value = String> {
    let faults = vec![
        "kind = 'pause'",
        "kind = 'errors', share = '60%'",
        "kind = 'slow', factor = 8",
        "kind = 'drop', share = '50%'",
        "kind = 'restart', replicas = [0]",
    ];
    let policy = (
        1..=5_u32,
        prop::sample::select(vec!["200ms", "1s"]),
        any::<[bool; 2]>(),
    );
    (30..=85_u32, 1..=3_u32, prop::sample::select(faults), policy, any::<[bool; 2]>()).prop_map(
        |(load, replicas, fault, (attempts, timeout, [backs_off, has_pool]), [has_front, polls])| {
            let rate = load * replicas;
            let workload = if polls {
                format!("kind = 'batch', clients = {rate}, think = '1s', spread = '1s'")
            } else {
                format!("kind = 'poisson', rate = '{rate}/s', clients = 4")
            };
            let table = if has_front { "server.depends_on = 'db'\n[service.db]" } else { "[server]" };
            format!(
                "trials = 4\nworkload = {{ {workload}, duration = '30s' }}\n{table}\nlatency = '1ms'\nreplicas = {replicas}\nworkers = 2\n\
                 service = {{ exponential = '20ms' }}\nfault.trouble = {{ {fault}, from = '5s', to = '10s' }}\n{}\n\
                 [policy.p]\nattempts = {attempts}\ntimeout = '{timeout}'\n{}\n{}",
                if has_pool { "connections.handshake = '20ms'" } else { "" },
                if backs_off { "backoff = { base = '100ms', jitter = 'full' }" } else { "" },
                if has_pool { "pool.size = 8" } else { "" },
            )
        },
    )
}

#[test]
fn advice_is_often_given_and_is_never_clearly_worse_in_a_generated_scenario() {
    let (asked, given) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    proptest!(seeded(24), |(text in troubled_service())| {
        let sandbox = Sandbox::with(&text);
        let advice = json_of(&sandbox, "advise s.toml --out out");
        asked.set(asked.get() + 1);
        if !advice["advised"].is_null() {
            given.set(given.get() + 1);
            let rerun = rerun_flags(&sandbox, "s.toml", &advice, 6);
            let rows = json_of(&sandbox, &format!("run out/advised.toml {rerun}"))["rows"].take();
            let (old, new) = (Outcome::of(&rows[0]), Outcome::of(&rows[1]));
            let context = format!("{}\n{old:?}\n{new:?}", advice["advised"]["actions"]);
            prop_assert!(new.collapsed == 0.0 && new.backlog_growth < 0.05, "{}", context);
            prop_assert!(new.failed_share <= 1.1 * old.failed_share + 0.005, "{}", context);
            prop_assert!(new.goodput.unwrap() >= 0.96 * old.goodput.unwrap(), "{}", context);
        }
    });
    assert!(
        2 * given.get() >= asked.get(),
        "advice in only {given:?} of {asked:?}"
    );
}
