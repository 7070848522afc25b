//! Routes and their destinations, which people keep in separate files.

use serde_json::Value;

use crate::support::*;

const ROUTES: &str = "kind: VirtualService
metadata: { name: cart }
spec:
  hosts: [cart]
  http:
  - route: [{ destination: { host: cart } }]
    retries: { attempts: 3, perTryTimeout: 2s, retryOn: 5xx }
";
const RULES: &str = "kind: DestinationRule
metadata: { name: cart }
spec:
  host: cart
  trafficPolicy:
    connectionPool: { http: { maxRetries: 3, http2MaxRequests: 15 } }
";
const NO_BOUNDS: &str = "kind: DestinationRule\nmetadata: { name: cart }\nspec: { host: cart }\n";
const PAUSE: &str = "trials = 2
workload = { kind = 'poisson', rate = '100/s', duration = '60s' }
server = { workers = 10, service = { exponential = '60ms' }, fault.stop = { kind = 'pause', from = '20s', to = '30s' } }
";

fn with_files(scenario: &str, rules: &str) -> Sandbox {
    let sandbox = Sandbox::with(scenario);
    sandbox.write("routes.yaml", ROUTES);
    sandbox.write("rules.yaml", rules);
    sandbox
}

fn metrics(sandbox: &Sandbox, policy: &str) -> Value {
    sandbox.json(&format!("run s.toml --policy '{policy}'"))["rows"][0]["metrics"].clone()
}

#[test]
fn joined_files_are_read_as_one_file_would_be() {
    let sandbox = with_files(PAUSE, RULES);
    sandbox.write("both.yaml", format!("{ROUTES}---\n{RULES}"));
    sandbox.write("c++.yaml", RULES);
    let as_one = metrics(&sandbox, "both.yaml#cart");
    assert_eq!(metrics(&sandbox, "routes.yaml+rules.yaml#cart"), as_one);
    assert_eq!(metrics(&sandbox, "c++.yaml+routes.yaml#cart"), as_one);
    assert_ne!(metrics(&sandbox, "routes.yaml#cart"), as_one);
    for broken in ["a: [", &RULES.replace("DestinationRule", "Destinationrule")] {
        sandbox.write("rules.yaml", broken);
        sandbox.refuses(
            "run s.toml --policy routes.yaml+rules.yaml",
            &["error: rules.yaml:"],
        );
    }
}

#[test]
fn import_joins_a_route_to_its_rule_in_any_order_even_before_the_rule_has_bounds() {
    for rules in [RULES, NO_BOUNDS] {
        for files in ["routes.yaml rules.yaml", "rules.yaml routes.yaml"] {
            with_files("", rules).says(
                &format!("import {files}"),
                &["use = \"routes.yaml+rules.yaml#cart\""],
            );
        }
    }
}

#[test]
fn a_gate_fails_the_removal_of_bounds_from_the_rules_own_file() {
    let scenario = |rules: &str| format!("{PAUSE}policy.mesh.use = 'routes.yaml+{rules}#cart'");
    let sandbox = with_files(&scenario("rules.yaml"), RULES);
    sandbox.write("none.yaml", NO_BOUNDS);
    sandbox.write("new.toml", scenario("none.yaml"));
    let ran = sandbox.call("diff s.toml new.toml");
    assert_eq!(ran.code, 1, "{}{}", ran.out, ran.err);
}

#[test]
fn a_deployments_bounds_that_no_policy_has_read_are_named() {
    let scenario = |policy: &str| {
        format!(
            "{}policy.mesh.use = '{policy}'",
            PAUSE.replace("workers", "deployment = 'rules.yaml', workers")
        )
    };
    with_files(&scenario("routes.yaml"), RULES).refuses(
        "diff s.toml s.toml",
        &[
            "`trafficPolicy.connectionPool` is not simulated",
            "routes.yaml+rules.yaml",
        ],
    );
    with_files(&scenario("routes.yaml+rules.yaml"), RULES).ok("diff s.toml s.toml");
}

#[test]
fn a_patch_changes_each_file_where_its_fields_are() {
    let scenario = "trials = 3
        workload = { clients = 1, calls = 300, spread = '1s' }
        server = { error_rate = '30%', latency = '5ms' }
        policy.mesh.use = 'routes.yaml+rules.yaml'";
    let sandbox = with_files(
        scenario,
        RULES.replace(", http2MaxRequests: 15", "").as_str(),
    );
    let advice = sandbox.json("advise s.toml");
    let patch = advice["patch"]["diff"].as_str().unwrap();
    let (_, of_the_rules) = patch.split_once("+++ b/rules.yaml").expect(patch);
    assert!(
        of_the_rules.contains("maxRetries") && !of_the_rules.contains("perTryTimeout"),
        "{patch}"
    );
}

#[test]
fn a_gateways_host_is_not_imported_as_a_service() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "envoy.yaml",
        "virtual_hosts:
- name: edge
  routes:
  - { match: { prefix: /a }, route: { cluster: search, timeout: 1s } }
  - { match: { prefix: /b }, route: { cluster: pay, timeout: 2s } }",
    );
    sandbox.write(
        "clusters.yaml",
        "clusters: [{ name: search }, { name: pay }]",
    );
    let text = sandbox.ok("import envoy.yaml clusters.yaml");
    let scenario: toml::Table = text.parse().unwrap();
    assert_eq!(
        Vec::from_iter(scenario["service"].as_table().unwrap().keys()),
        ["search", "pay"],
        "{text}"
    );
    let of_pay = &scenario["server"]["depends_on"][1];
    assert_eq!(
        of_pay["policy"].as_str(),
        Some("envoy.yaml+clusters.yaml#edge/1"),
        "{text}"
    );
}

#[test]
fn istios_own_defaults_get_no_warning() {
    let sandbox = with_files(PAUSE, RULES);
    assert_eq!(
        sandbox
            .call("run s.toml --policy routes.yaml+rules.yaml")
            .err
            .matches("warning")
            .count(),
        0
    );
}
