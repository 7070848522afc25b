//! Every command gives the same warnings.

use proptest::prelude::*;
use retrystorm::{Code, Goal, Runner, Scenario, Target};

use crate::generated::scenario;
use crate::support::{Sandbox, codes, run, seeded};

const IDLE_SETTINGS: &str = "
    trials = 2
    workload.clients = 10
    server.limit.requests = { burst = 20, rate = '10/s' }
    policy.mine = { attempts = 1, backoff.base = '1s', concurrency = 2 }";

#[test]
fn a_description_silences_no_warning() {
    let results = run(IDLE_SETTINGS, &["policy.mine.description=our client"]);
    assert_eq!(codes(&results), [Code::NoEffect; 2]);
    assert_eq!(results.diagnostics()[0].key, "policy.mine.concurrency");
    assert_eq!(results.diagnostics(), run(IDLE_SETTINGS, &[]).diagnostics());
}

#[test]
fn every_command_prints_the_warnings_of_a_run() {
    let sandbox = Sandbox::with(IDLE_SETTINGS);
    let results = run(IDLE_SETTINGS, &[]);
    for command in [
        "run",
        "explain",
        "trace",
        "advise",
        "export --to python",
        "tune --vary policy.mine.timeout=1s,2s",
    ] {
        let ran = sandbox.call(&format!("{command} s.toml"));
        // A page wraps its lines.
        let said = (ran.out + &ran.err)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        for warning in results.warnings() {
            assert!(said.contains(warning), "{command}: {said}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_command_finds_the_same_diagnostics(text in scenario()) {
        let runner = Runner::new();
        let mut scenario = Scenario::from_toml(&text).unwrap();
        let expected = scenario.study().unwrap().diagnostics().to_vec();
        prop_assert_eq!(&scenario.explain().unwrap().diagnostics, &expected);
        prop_assert_eq!(&scenario.export(None, Target::Python, &runner).unwrap().diagnostics, &expected);
        prop_assert_eq!(&scenario.advise(None, None, &runner).unwrap().diagnostics, &expected);
        let tuner = scenario.vary("seed", "1,2").unwrap().tuner().unwrap();
        let tuned = tuner.tune(&Goal::Usual, Some(10), &runner).unwrap().tuned.remove(0);
        // Its rows are named with their point, and those that come from its figures follow.
        prop_assert!(tuned.diagnostics.len() >= expected.len());
        for (own, of_a_run) in tuned.diagnostics.iter().zip(&expected) {
            prop_assert_eq!((own.code, &own.key, &own.message), (of_a_run.code, &of_a_run.key, &of_a_run.message));
        }
    }
}
