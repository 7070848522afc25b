//! A gate that passes means that the design is safe.

use retrystorm::{Results, Scenario};

use crate::support::*;

fn passes(scenario: &str, conditions: &[&str]) -> bool {
    results(scenario, conditions).meets_requirements()
}

fn results(scenario: &str, conditions: &[&str]) -> Results {
    let mut scenario = Scenario::from_toml(scenario).unwrap();
    for condition in conditions {
        scenario.require(condition);
    }
    scenario.run().unwrap()
}

#[test]
fn every_variant_must_pass() {
    let scenario = "
        trials = 10
        workload.clients = 100
        policy.mine.attempts = 1
        variant.calm = {}
        variant.outage.server.fault.down = { from = '0s', to = '60s' }";
    assert!(!passes(scenario, &["lost == 0"]));
    assert!(passes(
        &format!("require_at = 'any'{scenario}"),
        &["lost == 0"]
    ));
}
