//! Policies written as the configuration of other systems, and read back.

use retrystorm::{Runner, Scenario, Target};
use serde_json::json;

use crate::support::*;

const FLAKY: &str = r#"
trials = 5
workload = { calls = 200, clients = 4, spread = "2s" }
server = { replicas = 3, service = { exponential = "200ms" }, error_rate = "20%", limit.l = { burst = 10, rate = "10/s" } }
policy.mine = { attempts = 4, timeout = "500ms", deadline = "5s", retry_elsewhere = true, hint = {}, breaker = {}, backoff = { base = "100ms", cap = "1s", jitter = "full" } }
"#;

#[test]
fn export_and_then_import_gives_the_policy_without_its_omissions() {
    for policy in [
        "mine",
        "openai",
        "grpc",
        "envoy",
        "istio",
        "paced",
        "sidekiq",
        "botocore-standard",
    ] {
        for target in [Target::Grpc, Target::Envoy, Target::Istio] {
            let export = Scenario::from_toml(FLAKY)
                .unwrap()
                .export(Some(policy), target, &Runner::new())
                .unwrap();
            let sandbox = Sandbox::with(&format!(
                "{FLAKY}policy.imported.use = '{}'",
                target.file_name()
            ));
            sandbox.write(target.file_name(), export.code());
            let mut flags = format!("--policy imported,{policy}");
            for omission in &export.omissions {
                let value = toml::Value::try_from(&omission.becomes)
                    .ok()
                    .filter(|_| omission.becomes != json!([]) || omission.key.contains("retry"));
                // A table is laid over the old one, so that goes first.
                for value in [
                    omission.becomes.is_object().then(|| "false".into()),
                    Some(value.map_or("false".into(), |value| value.to_string())),
                ]
                .into_iter()
                .flatten()
                {
                    flags += &format!(" --set 'policy.{policy}.{}={value}'", omission.key);
                }
            }
            let rows = &sandbox.json(&format!("run s.toml {flags}"))["rows"];
            assert_eq!(
                rows[0]["metrics"], rows[1]["metrics"],
                "{policy} as {target:?}: {flags}"
            );
        }
    }
}

#[test]
fn a_systems_own_preset_loses_nothing_on_its_way_there() {
    for name in ["grpc", "envoy", "istio"] {
        let ran = Sandbox::new().call(&format!("export --policy {name} --to {name} --clients 20"));
        assert_eq!((ran.code, ran.err.as_str()), (0, ""), "{name}");
    }
}

#[test]
fn what_a_target_cannot_express_is_listed_with_its_effect() {
    // Without its pacer this is the herd's `full-jitter`, which makes about four attempts a call.
    Sandbox::new().says(
        "export herd --policy paced --to istio",
        &[
            "The Istio config leaves out `pace`.",
            "raises the attempts a call from 1.00 to",
        ],
    );
}

#[test]
fn tune_prints_its_winner_as_code() {
    let flags = "--policy openai --vary policy.openai.attempts=2..20 --minimize policy.openai.attempts --require 'lost == 0' --candidates 20 --trials 10";
    // With exact hints, the last ten calls get in at their ninth attempt.
    Sandbox::new().says(
        &format!("tune herd {flags} --to python"),
        &["max_retries=8"],
    );
}

#[test]
fn a_semaphore_or_a_fallback_does_not_hide_the_policy_within() {
    let sandbox = Sandbox::with(
        "service.b.service = '1s'\npolicy.p = { attempts = 7, concurrency = { limit = 2, hold = 'call' }, fallback.to = 'b' }",
    );
    sandbox.says(
        "export s.toml --to python",
        &[
            "stop_after_attempt(7)",
            "Semaphore(2)",
            "attempts_elsewhere(send_elsewhere)",
        ],
    );
}

#[test]
fn an_omission_is_measured_in_the_variant_that_it_harms_most() {
    let sandbox = Sandbox::with(
        "trials = 2
        workload = { calls = 30, clients = 1 }
        server.limit.l = { burst = 100, rate = '1/s' }
        policy.p = { attempts = 1, pace.rate = '1/s' }
        variant.calm = {}
        variant.tight.server.limit.l.burst = 5",
    );
    // Without the pace, only the burst gets through.
    let warnings = sandbox.call("export s.toml --to envoy").err;
    assert!(
        warnings.contains("In the variant tight,") && warnings.contains("lost from 0 to 25"),
        "{warnings}"
    );
}

#[test]
fn code_with_a_pacer_says_among_how_many_processes_it_is_divided() {
    for target in ["python", "typescript", "go"] {
        Sandbox::new().says(
            &format!("export herd --policy paced --to {target}"),
            &["FOR EACH OF 100 PROCESSES."],
        );
    }
}
