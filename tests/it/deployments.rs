//! A server's replicas, autoscaler, probe and balancing, read from the files that deploy it.

use serde_json::{Value, json};

use crate::support::Sandbox;

const KUBERNETES: &str = "
kind: Deployment
metadata: { name: cart-v1, namespace: shop }
spec:
  replicas: 6
  template:
    metadata: { labels: { app: cart } }
    spec:
      containers:
      - name: istio-proxy
        readinessProbe: { httpGet: { port: 15021 }, periodSeconds: 2 }
      - name: cart
        env: [{ name: PASSWORD, value: hunter2 }]
        livenessProbe: { httpGet: { port: 80 }, periodSeconds: 5, failureThreshold: 2 }
        startupProbe: { httpGet: { port: 80 }, initialDelaySeconds: 40 }
---
kind: HorizontalPodAutoscaler
metadata: { name: cart, namespace: shop }
spec:
  scaleTargetRef: { kind: Deployment, name: cart-v1 }
  minReplicas: 3
  maxReplicas: 20
  metrics: [{ type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 60 } } }]
";
const MESH: &str = "
kind: VirtualService
metadata: { name: cart }
spec:
  hosts: [cart]
  http: [{ route: [{ destination: { host: cart } }], retries: { attempts: 2, retryOn: 5xx } }]
---
kind: DestinationRule
metadata: { name: cart-rule }
spec:
  host: cart
  trafficPolicy:
    loadBalancer: { simple: ROUND_ROBIN }
    outlierDetection: { consecutive5xxErrors: 7, baseEjectionTime: 45s, maxEjectionPercent: 50 }
";

fn sandbox(server: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "trials = 2\ncompare = ['mesh.yaml#cart']\nworkload.calls = 5\n[server]\nworkers = 4\n{server}"
    ));
    sandbox.write("k8s.yaml", KUBERNETES);
    sandbox.write("mesh.yaml", MESH);
    sandbox
}

fn server(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("run s.toml {flags}"))["scenario"]["server"].take()
}

#[test]
fn a_server_takes_its_fleet_from_its_configs_and_its_own_keys_win() {
    let sandbox = sandbox("deployment = ['k8s.yaml#cart', 'mesh.yaml#cart']\nprobe.restart = '1m'");
    let read = server(&sandbox, "");
    assert_eq!(
        [&read["replicas"], &read["balance"]],
        [&json!(6), &json!("round-robin")]
    );
    assert_eq!(
        read["probe"],
        json!({ "every": "5s", "timeout": "1s", "failures": 2, "restart": "60s" })
    );
    let autoscale = ["min", "max", "delay"].map(|key| read["autoscale"][key].clone());
    assert_eq!(autoscale, [json!(3), json!(20), json!("40s")]);
    assert_eq!(
        [&read["outlier"]["failures"], &read["outlier"]["eject_for"]],
        [&json!(7), &json!("45s")]
    );

    sandbox.write("k8s.yaml", KUBERNETES.replace("replicas: 6", "replicas: 9"));
    assert_eq!(server(&sandbox, "")["replicas"], 9);
}

#[test]
fn an_override_or_a_variant_can_name_another_config() {
    let fixed = "kind: Deployment\nmetadata: { name: cart }\nspec: { replicas: 2 }";
    let plain = sandbox("deployment = 'k8s.yaml#cart'");
    plain.write("fixed.yaml", fixed);
    let read = server(&plain, "--set server.deployment=fixed.yaml");
    assert_eq!(
        [&read["replicas"], &read["autoscale"], &read["probe"]],
        [&json!(2), &Value::Null, &Value::Null]
    );

    let varied = sandbox(
        "deployment = 'k8s.yaml#cart'\n[variant.now]\n[variant.fixed]\nserver.deployment = 'fixed.yaml'",
    );
    varied.write("fixed.yaml", fixed);
    let rows = varied.json("run s.toml")["rows"].take();
    assert_eq!(rows[0]["metrics"]["replicas_max"]["mean"], 6.0);
    assert_eq!(rows[1]["metrics"]["replicas_max"], Value::Null);
}

#[test]
fn a_gate_counts_outlier_detection_as_simulated_only_if_the_server_has_it() {
    let gate = "run s.toml --require 'lost == 0'";
    sandbox("").refuses(gate, &["trafficPolicy.outlierDetection"]);
    sandbox("deployment = 'k8s.yaml#cart'").refuses(gate, &["trafficPolicy.outlierDetection"]);
    let both = sandbox("deployment = ['k8s.yaml#cart', 'mesh.yaml#cart']");
    both.ok(gate);
    both.write(
        "mesh.yaml",
        MESH.replace("consecutive5xxErrors", "consecutiveGatewayErrors"),
    );
    both.refuses(gate, &["outlierDetection.consecutiveGatewayErrors"]);
    both.write("mesh.yaml", MESH);
    both.write(
        "k8s.yaml",
        KUBERNETES.replace("startupProbe", "readinessProbe"),
    );
    both.refuses(gate, &["readinessProbe"]);
}

#[test]
fn workloads_of_one_service_add_up_unless_they_are_copies() {
    let pods = |name: &str, namespace: &str, replicas: u32| {
        format!(
            "kind: Deployment\nmetadata: {{ name: {name}, namespace: {namespace} }}\n\
             spec: {{ replicas: {replicas}, template: {{ metadata: {{ labels: {{ app: cart }} }} }} }}\n---\n"
        )
    };
    let sandbox = sandbox("deployment = 'k8s.yaml#cart'");
    sandbox.write(
        "k8s.yaml",
        pods("stable", "prod", 9) + &pods("canary", "prod", 1),
    );
    assert_eq!(server(&sandbox, "")["replicas"], 10);
    sandbox.write(
        "k8s.yaml",
        pods("cart", "prod", 9) + &pods("cart", "prod", 1),
    );
    sandbox.refuses("run s.toml", &["twice"]);
    sandbox.write(
        "k8s.yaml",
        pods("cart", "prod", 9) + &pods("cart", "staging", 1),
    );
    sandbox.refuses("run s.toml", &["namespace"]);
    sandbox.write(
        "s.toml",
        "trials = 2\nserver.deployment = 'k8s.yaml#cart.prod'",
    );
    assert_eq!(server(&sandbox, "")["replicas"], 9);
    sandbox.refuses(
        "run s.toml --set server.deployment=k8s.yaml#carts",
        &["k8s.yaml#cart"],
    );
}

#[test]
fn an_envoy_cluster_gives_its_endpoints_and_its_balancer() {
    let sandbox = sandbox("deployment = 'envoy.yaml#cart'");
    sandbox.write(
        "envoy.yaml",
        "clusters:\n- name: cart\n  lb_policy: LEAST_REQUEST\n  outlier_detection: { consecutive_5xx: 3 }\n  \
         load_assignment: { endpoints: [{ lb_endpoints: [{}, {}] }, { lb_endpoints: [{}] }] }",
    );
    let read = server(&sandbox, "");
    assert_eq!(
        [
            &read["replicas"],
            &read["balance"],
            &read["outlier"]["failures"]
        ],
        [&json!(3), &json!("two-choices"), &json!(3)]
    );
    sandbox.says("run s.toml", &["enforcing_success_rate` is not simulated"]);
}
