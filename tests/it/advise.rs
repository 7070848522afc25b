//! Advice, checked by running the scenario that it writes.

use retrystorm::{Runner, Scenario};
use serde_json::Value;

use crate::support::*;

/// The mean of a metric in each row of `out/advised.toml`, on a seed that `advise` never used.
fn checked<const N: usize>(sandbox: &Sandbox, metrics: [&str; N]) -> Vec<[f64; N]> {
    let ran = sandbox.call("run out/advised.toml --seed 99 --trials 20 --format json");
    let result: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err));
    let means = |row: &Value| {
        metrics.map(|metric| row["metrics"][metric]["mean"].as_f64().unwrap_or(f64::NAN))
    };
    result["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(means)
        .collect()
}

#[test]
fn jobs_lose_nothing_and_end_near_the_floor() {
    // Floors by hand: what is left after the burst, at the limit's rate. The batch's calls cost 1,372 tokens on average.
    for (flags, floor) in [
        ("--calls 500 --limit 60/min --policy openai", 440.0),
        ("herd --policy openai", 8.0),
        ("llm-batch", (200.0 * 1372.0 - 30_000.0) / 500.0),
    ] {
        let sandbox = Sandbox::new();
        let advice = sandbox.ok(&format!("advise {flags} --out out"));
        let rows = checked(&sandbox, ["lost", "completion_s"]);
        assert!(
            rows[0][0] > 50.0 && rows[1][0] == 0.0 && rows[1][1] <= floor * 1.15,
            "{rows:?}\n{advice}"
        );
    }
}

#[test]
fn it_prefers_what_holds_under_wrong_guesses_and_the_sdks_own_options() {
    let advice = Sandbox::new().json("advise --calls 500 --limit 60/min --policy openai");
    assert_eq!(advice["doubts"].as_array().unwrap().len(), 5);
    assert_eq!(
        advice["advised"]["breaks_under"],
        Value::Array(Vec::new()),
        "{advice}"
    );
    let keys = advice["advised"]["changes"].as_object().unwrap().keys();
    assert!(
        keys.into_iter()
            .all(|key| ["pace", "attempts", "concurrency"].contains(&key.as_str())),
        "{advice}"
    );
}

#[test]
fn a_pace_is_divided_among_processes_and_a_shared_one_is_the_alternative() {
    let advice = Sandbox::new().json("advise --calls 2000 --clients 4 --limit 60/min --policy openai --require 'lost == 0' --require 'rejected < 5' --require 'completion_s < 2100s'");
    let pace = &advice["advised"]["changes"]["pace"][0];
    assert_eq!(
        [&pace["rate"], &pace["scope"]],
        ["15/min", "client"],
        "{advice}"
    );
    let herd = Sandbox::new().json("advise herd --policy openai");
    assert_eq!(
        herd["alternatives"][0]["changes"]["pace"][0]["scope"],
        "shared"
    );
}

#[test]
fn it_says_when_nothing_is_wrong_and_what_must_change_when_no_policy_will_do() {
    let sandbox = Sandbox::new();
    sandbox.says("advise herd --policy paced", &["Nothing is wrong"]);
    let ran = sandbox.call("advise --calls 500 --limit 60/min --policy openai --require 'lost == 0' --require 'completion_s < 270s' --format json");
    let advice: Value = serde_json::from_str(&ran.out).unwrap();
    // At 90 a minute the floor is 273 s, and at 105 it is 226 s.
    assert_eq!(ran.code, 1);
    assert!(
        advice["instead"]
            .as_str()
            .unwrap()
            .contains("from 60/min to 105/min"),
        "{advice}"
    );
}

const CHAIN: &str = r#"
trials = 10
compare = ["app"]
workload = { kind = "poisson", rate = "20/s", duration = "30s" }
server = { pass_through = true, depends_on = "api", policy = "gateway" }
service.api = { service = "10ms", error_rate = "20%" }
policy.app.attempts = 1
policy.gateway = { attempts = 1, backoff = { base = "25ms", cap = "250ms", jitter = "full" } }
"#;

#[test]
fn a_servers_policy_is_advised_there() {
    let sandbox = Sandbox::with(CHAIN);
    sandbox.says(
        "advise s.toml --policy gateway --out out",
        &["The clients keep app", "num_retries"],
    );
    let rows = checked(&sandbox, ["success_rate", "attempts_per_call"]);
    assert!(
        (rows[0][0] - 0.8).abs() < 0.02 && rows[1][0] > 0.99 && rows[1][1] == 1.0,
        "{rows:?}"
    );
}

#[test]
fn a_hint_that_does_harm_is_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.ok("advise counts-rejections --out out");
    let rows = checked(&sandbox, ["lost"]);
    assert!(rows[1][0] < rows[0][0] / 2.0, "{rows:?}");
}

#[test]
fn a_collapse_is_mended() {
    let sandbox = Sandbox::with(
        r#"
trials = 10
workload = { kind = "poisson", rate = "80/s", duration = "60s" }
server = { workers = 1, service = "10ms", fault.stall = { kind = "pause", from = "10s", to = "13s" } }
policy.eager = { attempts = 4, timeout = "500ms" }
"#,
    );
    sandbox.says("advise s.toml --out out", &["collapses in 100% of trials"]);
    assert_eq!(checked(&sandbox, ["collapsed"]), [[1.0], [0.0]]);
}

#[test]
fn a_run_that_loses_calls_ends_with_the_command_to_try() {
    let sandbox = Sandbox::new();
    let ran =
        sandbox.call("run --calls 90 --limit 60/min --policy paced,openai --require 'lost < 99'");
    let command = ran
        .err
        .lines()
        .last()
        .unwrap()
        .strip_prefix("try: retrystorm ")
        .unwrap();
    sandbox.says(command, &["Advice for openai in an API at 60/min"]);
    assert!(
        !sandbox
            .call("run herd --policy paced")
            .err
            .contains("advise")
    );
}

#[test]
fn advice_keeps_to_its_target_and_owns_up_to_lost_calls() {
    let flags = "advise --calls 100 --limit 60/min --policy openai --trials 5";
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json(&format!("{flags} --to envoy"))["advised"]["changes"].get("pace"),
        None
    );
    sandbox.says(
        &format!("{flags} --require 'completion_s < 10s' --require 'success_rate >= 60%'"),
        &["38% of the calls are lost"],
    );
}

#[test]
fn advice_on_a_log_with_no_call_ids_says_that_retries_count_as_calls() {
    let sandbox = Sandbox::with("trials = 2\nworkload = { kind = 'replay', file = 'calls.csv' }");
    sandbox.write("calls.csv", "time\n0.1\n0.2\n");
    sandbox.says("advise s.toml --policy openai", &["replayed as new calls"]);
}

/// A gateway in front of a flaky service. One variant changes each policy.
const VARIANTS_CHANGE_POLICIES: &str = "trials = 4
compare = ['app']
workload = { clients = 60, spread = '5s' }
server = { depends_on = 'api', policy = 'gateway', latency = '5ms' }
service.api = { error_rate = '60%', service = '10ms' }
policy.app = { attempts = 2, backoff.base = '100ms' }
policy.gateway = { attempts = 2, backoff.base = '10ms' }
variant.usual = {}
variant.impatient.policy = { app.attempts = 1, gateway.attempts = 1 }";

#[test]
fn the_scenario_that_advice_writes_gives_its_figures_in_every_variant() {
    for policy in ["app", "gateway"] {
        let sandbox = Sandbox::with(VARIANTS_CHANGE_POLICIES);
        let advice = sandbox.ok(&format!(
            "advise s.toml --policy {policy} --format json --out out"
        ));
        let advice: Value = serde_json::from_str(&advice).unwrap();
        let seed = &advice["fresh_seed"];
        let result = sandbox.ok(&format!("run out/advised.toml --seed {seed} --format json"));
        let result: Value = serde_json::from_str(&result).unwrap();
        let rows = result["rows"].as_array().unwrap().iter();
        let run: Vec<_> = rows
            .map(|row| &row["metrics"]["attempts_per_call"]["mean"])
            .collect();
        let of_variant = |variant: usize| {
            ["current", "advised"]
                .map(|design| &advice[design]["figures"][variant]["attempts_per_call"])
        };
        assert_eq!(run, [0, 1].map(of_variant).concat(), "{policy}");
    }
}

#[test]
fn a_policy_that_only_a_variant_gives_to_a_server_is_judged_as_that_servers() {
    let sandbox = Sandbox::with(
        "trials = 4
        compare = ['app']
        workload.clients = 50
        server = { depends_on = 'api', pass_through = true, policy.attempts = 1 }
        service.api = { error_rate = '50%', service = '10ms' }
        policy.app.attempts = 1
        policy.better = { attempts = 3, retry_on = '5xx', backoff = { base = '25ms', cap = '250ms', jitter = 'full' } }
        variant.before = {}
        variant.after.server.policy = 'better'",
    );
    let advice: Value =
        serde_json::from_str(&sandbox.ok("advise s.toml --policy better --format json")).unwrap();
    assert_eq!(advice["variants"], serde_json::json!(["after"]));
    // The clients keep their one attempt, and the server makes 1 + 1/2 + 1/4 for each.
    let figures = &advice["current"]["figures"][0];
    assert_eq!(figures["attempts_per_call"], 1.0);
    assert!((figures["service_attempts_per_call"].as_f64().unwrap() - 1.75).abs() < 0.2);
}

/// The mean calls that the first row of `s.toml` loses, with these flags and on a seed that `advise` never used.
fn lost_with(sandbox: &Sandbox, flags: &str) -> f64 {
    let result = sandbox.ok(&format!("run s.toml --seed 99 --format json {flags}"));
    let result: Value = serde_json::from_str(&result).unwrap();
    result["rows"][0]["metrics"]["lost"]["mean"]
        .as_f64()
        .unwrap()
}

#[test]
fn advice_names_the_variant_that_would_undo_it() {
    let sandbox = Sandbox::with(VARIANTS_CHANGE_POLICIES);
    let advice = sandbox.ok("advise s.toml --policy app --out out");
    let advice = advice.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        advice.contains("The variant impatient sets") && !advice.contains("The variant usual"),
        "{advice}"
    );
    // The rows are the policy as it is and the advice, in `usual` and then in `impatient`.
    let promised = checked(&sandbox, ["lost"])[3][0];
    sandbox.write(
        "s.toml",
        VARIANTS_CHANGE_POLICIES.replace("attempts = 2, backoff.base = '100ms'", "attempts = 100"),
    );
    let by_hand = lost_with(&sandbox, "--set variant=impatient");
    assert!(
        promised < 1.0 && by_hand > 20.0,
        "{promised} against {by_hand}"
    );
}

#[test]
fn advice_names_the_servers_that_must_change_with_the_clients() {
    // The database needs longer than the timeout, so a call gets through only if both layers wait longer.
    let chain = |policy_of_server: &str, timeout: &str| {
        format!(
            "trials = 4
            workload = {{ clients = 20, spread = '5s' }}
            server = {{ depends_on = 'db'{policy_of_server} }}
            service.db.service = '300ms'
            policy.app = {{ attempts = 1, timeout = '{timeout}' }}"
        )
    };
    let sandbox = Sandbox::with(&chain("", "200ms"));
    sandbox.says(
        "advise s.toml --out out",
        &["in the clients and also in server"],
    );
    assert_eq!(checked(&sandbox, ["lost"]), [[20.0], [0.0]]);
    sandbox.write(
        "s.toml",
        chain(", policy = { attempts = 1, timeout = '200ms' }", "1h"),
    );
    assert_eq!(lost_with(&sandbox, ""), 20.0);
}

/// 40 calls a second meet a server that can do 10.
const OVERLOAD: &str = "trials = 10
workload = { kind = 'poisson', rate = '40/s', duration = '60s' }
server = { workers = 1, service = '100ms', queue.size = 5 }
policy.mine = { attempts = 2, timeout = '2s', backoff = { base = '100ms', jitter = 'full' } }";

#[test]
fn an_overload_gets_the_least_capacity_and_no_policy_that_hides_it() {
    let sandbox = Sandbox::with(OVERLOAD);
    let advice = sandbox.json("advise s.toml");
    // Four workers are exactly as many as the calls need, which is too few for a queue of five.
    assert_eq!(
        [&advice["advised"], &advice["instead"]],
        [&Value::Null, &"raise the workers from 1 to 5".into()]
    );
    sandbox.says(
        "advise s.toml",
        &[
            "Calls arrive at 40/s, and the server can take at most 10/s",
            "with the policy as it is",
        ],
    );
    // Two timeouts, and one wait of up to 100 ms.
    assert_eq!(advice["assumed_latency_slo_s"], 4.1);
}

#[test]
fn capacity_is_raised_from_what_the_failing_variant_has() {
    let sandbox = Sandbox::with(
        "trials = 3
        workload = { kind = 'poisson', rate = '20/s', duration = '60s', clients = 2, keys = 2, latency_slo = '2s' }
        server.limit.l = { burst = 50, rate = '50/s' }
        policy.once.attempts = 1
        variant.shared = {}
        variant.per-key.server.limit.l = { scope = 'key', burst = 50, rate = '5/s' }",
    );
    let advice = sandbox.json("advise s.toml");
    let raise = advice["instead"].as_str().unwrap();
    // Each key sends 10 a second.
    assert!(
        raise.contains("from 5/s to 10/s per key") && raise.ends_with("(in per-key)"),
        "{raise}"
    );
}

#[test]
fn advice_for_one_policy_does_not_call_anothers_fallback_unused() {
    let sandbox = Sandbox::with(
        "trials = 2
        compare = ['plain', 'spills']
        workload.calls = 5
        service.spare.latency = '5ms'
        policy.plain.attempts = 2
        policy.spills = { attempts = 2, fallback = { to = 'spare' } }",
    );
    let advice = sandbox.json("advise s.toml");
    assert!(
        !advice["warnings"].to_string().contains("spare"),
        "{advice}"
    );
}

#[test]
fn a_collapse_with_no_retries_is_blamed_on_abandoned_work() {
    let sandbox = Sandbox::with(
        "trials = 3
        workload = { kind = 'poisson', rate = '100/s', duration = '100s' }
        server = { workers = 4, service = '20ms', fault.slow = { kind = 'slow', factor = 100, from = '20s', to = '80s' } }
        policy.once = { attempts = 1, timeout = '5s' }",
    );
    sandbox.says(
        "advise s.toml",
        &[
            "none is a retry",
            "callers have already given up",
            "ends the collapse",
        ],
    );
}

#[test]
fn a_stated_concurrency_is_advised_as_it_is() {
    let sandbox = Sandbox::with(
        "trials = 5
        workload.calls = 1000
        server = { latency = '20ms', retry_after = 'none', service = '25s', limit.inflight = { kind = 'concurrency', limit = 120 } }
        policy.current = { attempts = 3, backoff.base = '1s', concurrency = { limit = 200, hold = 'call' } }",
    );
    let advised = sandbox.json("advise s.toml")["advised"].take();
    assert_eq!(
        advised["actions"],
        serde_json::json!(["keep at most 120 calls open"])
    );
    // Nine rounds of 25 s.
    assert!((advised["figures"][0]["time_s"].as_f64().unwrap() - 225.0).abs() < 1.0);
}

#[test]
fn a_fleet_that_polls_keeps_its_goodput() {
    let sandbox = Sandbox::with(
        "trials = 3
        workload = { kind = 'batch', clients = 5, workers = 80, think = '5s', spread = '5s', duration = '4m' }
        server = { workers = 20, service = '125ms', latency = '1ms', fault.down = { status = 500, from = '30s', to = '90s' } }
        policy.current = { timeout = '30s', backoff = { base = '30ms', cap = '100ms' } }",
    );
    sandbox.says("advise s.toml --out out", &["goodput"]);
    let rows = checked(&sandbox, ["goodput", "attempts_per_call"]);
    assert!(
        rows[1][0] > 0.97 * rows[0][0] && rows[1][1] < rows[0][1] / 5.0,
        "{rows:?}"
    );
}

#[test]
fn a_status_that_is_not_retried_is_named_and_the_figures_are_the_targets() {
    let sandbox = Sandbox::with(
        "compare = ['envoy']\nworkload.calls = 100\nserver.limit.requests = { burst = 60, rate = '60/min' }",
    );
    sandbox.says(
        "advise s.toml --to envoy --out out",
        &["does not retry these failures", "retry on 429"],
    );
    let advice: Value = serde_json::from_str(&sandbox.read("out/advice.json")).unwrap();
    let as_exported = sandbox.json(&format!(
        "run s.toml --policy out/envoy.yaml --seed {} --trials {}",
        advice["fresh_seed"], advice["trials"]
    ));
    let [promised, exported] = [
        &advice["advised"]["figures"][0]["attempts_per_call"],
        &as_exported["rows"][0]["metrics"]["attempts_per_call"]["mean"],
    ];
    assert_eq!(
        (promised, &advice["advised"]["figures"][0]["lost"]),
        (exported, &0.0.into())
    );
}

#[test]
fn a_storm_in_two_layers_is_ended_in_both_and_stays_ended() {
    let sandbox = Sandbox::with(
        "trials = 3
        compare = ['edge']
        workload = { kind = 'poisson', rate = '25/s', duration = '60s' }
        server = { workers = 100, depends_on = 'db', policy = 'inner' }
        service.db = { workers = 1, service = { exponential = '20ms' }, fault.slow = { kind = 'slow', factor = 5, from = '20s', to = '30s' } }
        policy.edge = { attempts = 3, timeout = '3s' }
        policy.inner = { attempts = 4, timeout = '500ms' }",
    );
    sandbox.ok("advise s.toml --to istio --out out");
    let rows =
        sandbox.json("run out/advised.toml --seed 99 --set workload.duration=300s")["rows"].take();
    let mean = |row: usize, metric: &str| rows[row]["metrics"][metric]["mean"].as_f64().unwrap();
    assert_eq!([mean(0, "collapsed"), mean(1, "collapsed")], [1.0, 0.0]);
    assert!(mean(1, "lost_or_late") < 0.1 * mean(1, "calls"));
}

#[test]
fn retries_that_help_today_but_would_multiply_in_an_outage_get_a_safer_choice() {
    let advice = Sandbox::new().json("advise call-chain --set variant=every-layer");
    let [now, safer] =
        ["current", "safer"].map(|design| advice[design]["outage_rate"].as_f64().unwrap());
    // 100 calls a second, with three attempts in each of four layers, and then in one.
    assert!(
        (now / 8100.0 - 1.0).abs() < 0.1 && safer < 320.0,
        "{advice}"
    );
    assert!(advice["advised"].is_null() && advice["safer"]["costs"][0] == "lost");
}

#[test]
fn one_policy_of_a_mix_is_advised_in_its_place() {
    let sandbox = Sandbox::with(
        "trials = 5
        compare = ['all']
        workload.clients = 40
        server = { error_rate = '30%', service = '10ms' }
        policy = { all.mix = { a = '50%', b = '50%' }, a.attempts = 1, b.attempts = 1 }",
    );
    let lost = sandbox.json("advise s.toml --policy a")["advised"]["figures"][0]["lost"]
        .as_f64()
        .unwrap();
    // The twenty clients of `b` still lose 30%.
    assert!((4.0..8.0).contains(&lost), "{lost}");
}

#[test]
fn advice_that_degrades_more_answers_says_so() {
    let text = "trials = 5
        workload = { kind = 'poisson', rate = '50/s', duration = '30s' }
        server = { workers = 20, service = '5ms', depends_on = { service = 'ads', optional = true, policy = 'inner' } }
        service.ads = { service = '10ms', error_rate = '20%' }
        compare = ['outer']
        policy.outer = { attempts = 1 }
        policy.inner = { attempts = 6 }";
    let advice = Scenario::from_toml(text)
        .unwrap()
        .advise(None, None, &Runner::new())
        .unwrap();
    let proposals = Vec::from_iter(advice.advised.iter().chain(&advice.safer));
    let degraded = |proposal: &retrystorm::Proposal| proposal.figures[0].degraded.unwrap();
    assert!(
        proposals
            .iter()
            .any(|own| degraded(own) > degraded(&advice.current) + 10.0)
    );
    assert!(
        advice
            .page()
            .markdown(&[])
            .contains("raises the answers that lack an optional dependency")
    );
}

#[test]
fn wrong_guesses_and_the_price_in_429s_are_named_in_plain_words() {
    let sandbox = Sandbox::new();
    // Everyone who obeys the hint comes back at once: 80 + 70 + ... + 10 rejections.
    sandbox.says(
        "advise herd",
        &[
            "raises the 429s from 295 to 360",
            "clearly worse if the server sends no Retry-After",
        ],
    );
    sandbox.says(
        "advise --calls 500 --limit 60/min --policy openai",
        &[
            "if the limit's burst is 10,",
            "or if the network latency is 20ms to 100ms.",
        ],
    );
}

#[test]
fn a_floor_that_a_trial_can_beat_is_not_called_a_bound() {
    let advice = Sandbox::new().ok("advise llm-batch");
    assert!(!advice.contains("No policy gets"), "{advice}");
}

#[test]
fn a_library_is_not_said_to_lack_what_it_has() {
    let sandbox = Sandbox::new();
    sandbox.says(
        "advise --calls 5000 --limit 600/min --policy celery",
        &["for `pace`, see a task's rate_limit"],
    );
    sandbox.says("advise job-queue", &["set `worker_concurrency="]);
}

#[test]
fn a_limiter_that_processes_share_is_never_the_simpler_choice() {
    for name in ["reconnect", "herd-sdks"] {
        let advice = Sandbox::new().json(&format!("advise {name}"));
        for alternative in advice["alternatives"].as_array().unwrap() {
            let is_shared = alternative["changes"].to_string().contains("shared");
            let is_more_work = alternative["costs"].to_string().contains("effort");
            assert!(is_more_work || !is_shared, "{alternative}");
        }
    }
}

#[test]
fn advice_does_not_make_a_storm_to_end_a_little_sooner() {
    let advice = Sandbox::new().json("advise retry-after-zero");
    // 100 calls, each of which tries at most once in two seconds.
    assert!(
        advice["advised"]["outage_rate"].as_f64().unwrap() < 50.0,
        "{advice}"
    );
    assert!(advice["safer"].is_null(), "{advice}");
}
