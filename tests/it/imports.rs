//! Configs, read as their own tools read them. The expected values are from each format's own documents or source.

use serde_json::{Value, json};

use crate::support::*;

const ONE_FAILING_CALL: &str =
    "trials = 1\ntiming_noise = false\nworkload.calls = 1\nserver.error_rate = '100%'\n";

const MESH: &str = "
kind: VirtualService
metadata: { name: api }
spec:
  hosts: [api.example.com]
  http:
  - match: [{ uri: { prefix: /healthz } }]
    route: [{ destination: { host: api } }]
    retries: { attempts: 0 }
  - name: checkout
    route: [{ destination: { host: api } }]
    timeout: 1m30s
    retries: { attempts: 5, perTryTimeout: 800ms, retryOn: '5xx,429' }
---
kind: VirtualService
metadata: { name: cart }
spec:
  http:
  - route: [{ destination: { host: cart } }]
    retries: { attempts: 1, retryOn: 5xx }
";

fn sandbox_with(config: &str) -> Sandbox {
    let sandbox = Sandbox::with(ONE_FAILING_CALL);
    sandbox.write("c.yaml", config);
    sandbox
}

/// The policy that `c.yaml` and then `choice` gives, as a result records it.
fn policy(config: &str, choice: &str) -> Value {
    let name = format!("c.yaml{choice}");
    sandbox_with(config).json(&format!("run s.toml --policy '{name}'"))["scenario"]["policy"][name]
        .take()
}

fn not_simulated(config: &str) -> Vec<String> {
    serde_json::from_value(policy(config, "")["from_config"]["not_simulated"].take())
        .unwrap_or_default()
}

fn attempts_after(status: u16, config: &str) -> usize {
    let fault = format!("{{ kind = \"errors\", from = 0, to = \"1h\", status = {status} }}");
    sandbox_with(config)
        .times_sent(&format!(
            "--policy c.yaml --set server.error_rate=0 --set 'server.fault.f={fault}'"
        ))
        .len()
}

fn istio(route: &str, rule: &str) -> String {
    format!(
        "kind: VirtualService\nmetadata: {{ name: pay, namespace: shop }}\nspec: {{ http: [{{ {route} }}] }}\n---\n\
         kind: DestinationRule\nmetadata: {{ namespace: shop }}\nspec: {{ {rule} }}"
    )
}

#[test]
fn a_file_with_several_policies_needs_a_choice_and_lists_them() {
    let sandbox = sandbox_with(MESH);
    let all = ["c.yaml#api/0", "c.yaml#api/checkout", "c.yaml#cart"];
    sandbox.refuses("run s.toml --policy c.yaml", &all);
    sandbox.refuses("run s.toml --policy 'c.yaml#nope'", &all);
    sandbox.refuses("run s.toml --policy 'c.yaml#api'", &all[..2]);
    for (choice, attempts) in [
        ("api/0", 1),
        ("api/1", 6),
        ("api/checkout", 6),
        ("api.example.com/1", 6),
        ("checkout", 6),
        ("cart", 2),
    ] {
        assert_eq!(
            sandbox
                .times_sent(&format!("--policy 'c.yaml#{choice}'"))
                .len(),
            attempts,
            "{choice}"
        );
    }
    assert_eq!(policy(MESH, "#checkout")["deadline"], "90s");
    sandbox.says("explain c.yaml", &all);
    sandbox.write("MESH.YML", MESH);
    sandbox.says("explain MESH.YML", &["MESH.YML#cart"]);
    sandbox.says("explain 'c.yaml#cart'", &["2 attempts"]);
}

#[test]
fn every_name_that_is_offered_chooses_one_policy_even_among_namesakes() {
    let host = |retries: u32| {
        format!(
            "- {{ name: shop, routes: [{{ name: all, route: {{ retry_policy: {{ retry_on: 5xx, num_retries: {retries} }} }} }}] }}\n"
        )
    };
    let sandbox = sandbox_with(&format!("virtual_hosts:\n{}{}", host(1), host(2)));
    let error = sandbox.call("run s.toml --policy c.yaml").err;
    let names = error
        .split([' ', ',', '\n'])
        .filter(|word| word.starts_with("c.yaml#"));
    let attempts: Vec<usize> = names
        .map(|name| sandbox.times_sent(&format!("--policy '{name}'")).len())
        .collect();
    assert_eq!(attempts, [2, 3], "{error}");
}

#[test]
fn a_destination_rule_applies_to_its_own_host_subset_and_port() {
    let bound = |most: u32| format!("connectionPool: {{ http: {{ maxRetries: {most} }} }}");
    let [one, two, three] = [1, 2, 3].map(bound);
    let rule = format!(
        "trafficPolicy: {{ {one}, portLevelSettings: [{{ port: {{ number: 81 }}, {three} }}, {{ port: {{ number: 82 }} }}] }}, \
         subsets: [{{ name: v2, trafficPolicy: {{ {two} }} }}]"
    );
    for (destination, host, retries) in [
        ("host: pay", "pay", json!(1)),
        ("host: pay", "pay.shop.svc.cluster.local", json!(1)),
        ("host: pay.shop.svc.cluster.local", "pay", json!(1)),
        ("host: pay", "'*.shop.svc.cluster.local'", json!(1)),
        ("host: pay, subset: v2", "pay", json!(2)),
        ("host: pay, port: { number: 81 }", "pay", json!(3)),
        ("host: pay, port: { number: 82 }", "pay", Value::Null),
        ("host: pay.other.svc.cluster.local", "pay", Value::Null),
        ("host: audit", "pay", Value::Null),
    ] {
        let route = format!("name: r, route: [{{ destination: {{ {destination} }} }}]");
        let found = policy(&istio(&route, &format!("host: {host}, {rule}")), "#r");
        assert_eq!(
            found["budget"]["retries"], retries,
            "{destination} under {host}"
        );
    }
    let rule = format!(
        "host: pay, trafficPolicy: {{ {two}, retryBudget: {{ percent: 10, minRetryConcurrency: 1 }} }}"
    );
    let budget = &policy(&istio("route: [{ destination: { host: pay } }]", &rule), "")["budget"];
    assert_eq!(
        (&budget["retries"], &budget["ratio"]),
        (&json!(1), &json!(0.1))
    );
}

#[test]
fn an_envoy_route_has_its_own_cluster_priority_and_timeout() {
    let config = "
static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
          http_filters:
          - name: envoy.filters.http.jwt_authn
            typed_config: { providers: { sso: { remote_jwks: { retry_policy: { num_retries: 9 } } } } }
          route_config:
            virtual_hosts:
            - name: shop
              retry_policy: { retry_on: 5xx, num_retries: 4 }
              routes:
              - { match: { prefix: /old }, redirect: { path_redirect: / } }
              - { route: { cluster: shop, timeout: 120s } }
              - { route: { cluster: shop, priority: HIGH } }
              - { route: { cluster: plain, retryPolicy: { retryOn: 5xx } } }
  clusters:
  - name: shop
    circuit_breakers: { thresholds: [{ priority: HIGH, max_retries: 500 }, { max_retries: 2 }] }
  - name: plain
";
    for (route, attempts, deadline, retries) in
        [(1, 5, "2m", 2), (2, 5, "15s", 500), (3, 2, "15s", 3)]
    {
        let found = policy(config, &format!("#shop/{route}"));
        assert_eq!(
            [
                &found["attempts"],
                &found["deadline"],
                &found["budget"]["retries"],
                &found["from_config"]["not_simulated"][0]
            ],
            [
                &json!(attempts),
                &json!(deadline),
                &json!(retries),
                &Value::Null
            ],
            "route {route}"
        );
    }
}

#[test]
fn envoy_retries_only_the_http_statuses_that_it_would() {
    let route = |policy: &str| format!("route: {{ retry_policy: {{ num_retries: 2, {policy} }} }}");
    let for_grpc = route(
        "retry_on: 'unavailable,resource-exhausted,internal,deadline-exceeded,envoy-ratelimited,refused-stream'",
    );
    for status in [429, 500, 503, 504] {
        assert_eq!(attempts_after(status, &for_grpc), 1, "{status}");
    }
    assert_eq!(not_simulated(&for_grpc).len(), 5);
    for (policy, attempts) in [
        ("retry_on: '429'", 1),
        ("retry_on: 5xx, retriable_status_codes: [429]", 1),
        (
            "retry_on: retriable-status-codes, retriable_status_codes: [429]",
            3,
        ),
    ] {
        assert_eq!(attempts_after(429, &route(policy)), attempts, "{policy}");
    }
}

#[test]
fn envoy_backs_off_after_a_hint_of_zero() {
    let sandbox = sandbox_with(
        "route: { retry_policy: { retry_on: 5xx, num_retries: 1, retry_back_off: { base_interval: 5s },
           rate_limited_retry_back_off: { reset_headers: [{ name: Retry-After }] } } }",
    );
    let sent = |wait: &str| {
        let hint = format!("server.retry_after={{ wait = \"{wait}\", on = \"5xx\" }}");
        sandbox.times_sent(&format!("--policy c.yaml --set '{hint}'"))[1]
    };
    assert!(sent("0s") > 0.0 && sent("0s") < 5.0);
    assert!((8.0..=12.0).contains(&sent("8s")));
}

#[test]
fn a_grpc_method_has_its_own_entry_or_its_services() {
    let entry = |name: &str, attempts: u32| {
        format!(
            "- {{ name: [{name}], retryPolicy: {{ maxAttempts: {attempts}, initialBackoff: .1s, maxBackoff: 1s, \
             backoffMultiplier: 2, retryableStatusCodes: [14, INTERNAL] }} }}\n"
        )
    };
    let entries = [
        entry("{}", 2),
        entry("{ service: shop.Orders }", 3),
        entry("{ service: shop.Orders, method: Send }", 9),
    ];
    let config = format!("methodConfig:\n{}", entries.concat());
    for (choice, attempts) in [
        ("#default", 2),
        ("#shop.Orders", 3),
        ("#shop.Orders/Send", 5),
        ("#Send", 5),
    ] {
        assert_eq!(policy(&config, choice)["attempts"], attempts, "{choice}");
    }
    let endless = "methodConfig: [{ timeout: 30s, retryPolicy: { initialBackoff: 1s, maxBackoff: 1s, backoffMultiplier: 1, retryableStatusCodes: [14, 13] } }]";
    let sandbox = sandbox_with(endless);
    let sent = sandbox.times_sent("--policy c.yaml");
    assert!(
        sent.len() > 30 && (29.0..30.0).contains(&sent[sent.len() - 1]),
        "{sent:?}"
    );
    sandbox.says("run s.toml --policy c.yaml", &["no `maxAttempts`"]);
}

#[test]
fn grpc_sends_a_hedge_after_each_delay() {
    let sandbox = sandbox_with(
        "methodConfig: [{ name: [{}], hedgingPolicy: { maxAttempts: 3, hedgingDelay: 0.25s } }]",
    );
    let mut sent =
        sandbox.times_sent("--policy c.yaml --set server.error_rate=0 --set server.service=2s");
    sent.sort_by(f64::total_cmp);
    assert_eq!(sent, [0.0, 0.25, 0.5]);
}

#[test]
fn a_gateway_route_retries_its_codes_after_its_backoff() {
    let config = "kind: HTTPRoute\nspec: { rules: [{ timeouts: { request: 1m, backendRequest: 2s }, retry: { attempts: 3, codes: [503], backoff: 100ms } }] }";
    assert_eq!(
        [503, 500].map(|status| attempts_after(status, config)),
        [4, 1]
    );
    let found = policy(config, "");
    assert_eq!(
        [
            &found["timeout"],
            &found["deadline"],
            &found["backoff"]["base"]
        ],
        ["2s", "60s", "100ms"]
    );
}

#[test]
fn resilience4j_waits_as_its_settings_say_however_spring_lets_them_be_written() {
    let growing = "enableExponentialBackoff: true, exponentialMaxWaitDuration: 300ms";
    for (config, sent) in [
        ("resilience4j.retry: { instances: { a: { maxAttempts: 4, waitDuration: 250ms } } }".to_owned(), vec![0.0, 0.25, 0.5, 0.75]),
        ("resilience4j: { retry: { instances: { a: { max-attempts: '2', wait-duration: 250 } } } }".into(), vec![0.0, 0.25]),
        ("resilience4j.retry.instances.a.waitDuration: PT1S".into(), vec![0.0, 1.0, 2.0]),
        ("resilience4j.retry: { configs: { default: { maxAttempts: 2 }, slow: { waitDuration: 3s } }, instances: { a: { baseConfig: slow } } }".into(), vec![0.0, 3.0]),
        ("resilience4j.retry: { configs: { default: { maxAttempts: 2 } } }".into(), vec![0.0, 0.5]),
        (format!("resilience4j.retry.instances.a: {{ waitDuration: 200ms, exponentialBackoffMultiplier: 2, {growing} }}"), vec![0.0, 0.2, 0.5]),
        // With no multiplier it has no cap, and with no first wait it does not grow.
        (format!("resilience4j.retry.instances.a: {{ waitDuration: 1s, {growing} }}"), vec![0.0, 1.0, 2.5]),
        (format!("resilience4j.retry.instances.a: {{ {growing} }}"), vec![0.0, 0.5, 1.0]),
    ] {
        assert_eq!(sandbox_with(&config).times_sent("--policy c.yaml"), sent, "{config}");
    }
}

#[test]
fn resilience4js_retry_stands_around_its_breaker_and_its_time_limit() {
    let sandbox = sandbox_with(
        "
resilience4j:
  retry.instances.a: { maxAttempts: 10, waitDuration: 1s }
  circuitbreaker.instances.a: { slidingWindowSize: 3, waitDurationInOpenState: 3500ms, permittedNumberOfCallsInHalfOpenState: 1 }
  timelimiter.instances.a: { timeoutDuration: 2s }",
    );
    // The third timeout, at 8 s, opens it until 11.5 s. The retries at 9, 10 and 11 s are refused, and so are the last three.
    let sent =
        sandbox.times_sent("--policy c.yaml --set server.error_rate=0 --set server.service=1m");
    assert_eq!(sent, [0.0, 3.0, 6.0, 12.0]);
}

#[test]
fn a_spring_document_applies_under_each_profile_that_it_names() {
    let config = |condition: &str| {
        format!(
            "resilience4j.retry.instances.a.maxAttempts: ${{TRIES:2}}\n---\nspring.config.activate.on-profile: prod\nserver.port: 1\n\
             ---\nspring.config.activate.{condition}\nresilience4j.retry.instances.a.max-attempts: 7"
        )
    };
    sandbox_with(&config("on-profile: prod")).refuses(
        "run s.toml --policy c.yaml",
        &["c.yaml#a/default, c.yaml#a/prod"],
    );
    for (profiles, attempts) in [
        ("staging,prod", [2, 7]),
        ("[staging, prod]", [2, 7]),
        ("'!dev'", [7, 7]),
        ("'!prod'", [7, 2]),
        ("default", [7, 2]),
    ] {
        let config = config(&format!("on-profile: {profiles}"));
        let found =
            ["#a/default", "#a/prod"].map(|choice| policy(&config, choice)["attempts"].take());
        assert_eq!(found, attempts, "{profiles}");
    }
    for unclear in ["on-profile: 'prod & eu'", "on-cloud-platform: heroku"] {
        assert_eq!(not_simulated(&config(unclear)), ["spring.config.activate"]);
    }
}

#[test]
fn a_route_below_one_that_takes_everything_is_refused() {
    let mesh = MESH.replace("/healthz", "/");
    sandbox_with(&mesh).refuses(
        "run s.toml --policy 'c.yaml#checkout'",
        &["route 0 above it"],
    );
    let envoy = "routes: [{ match: { prefix: / }, route: {} }, { name: b, route: {} }]";
    sandbox_with(envoy).refuses("run s.toml --policy 'c.yaml#b'", &["route 0 above it"]);
}

#[test]
fn the_nearest_namespaces_rule_and_the_busiest_destination_count() {
    let rule = |namespace: &str, host: &str, more: &str, most: u32| {
        format!(
            "\n---\n{{ kind: DestinationRule, metadata: {{ namespace: {namespace} }}, spec: {{ host: {host}.bank.svc.cluster.local, {more} \
             trafficPolicy: {{ connectionPool: {{ http: {{ maxRetries: {most} }} }} }} }} }}"
        )
    };
    let to = |host: &str, weight: u32| {
        format!("{{ weight: {weight}, destination: {{ host: {host}.bank.svc.cluster.local }} }}")
    };
    let service = format!(
        "{{ kind: VirtualService, metadata: {{ name: v, namespace: shop }}, spec: {{ http: [{{ route: [{}, {}] }}] }} }}",
        to("old", 0),
        to("pay", 100)
    );
    let root = rule("istio-system", "pay", "", 1);
    for (other, retries) in [
        (rule("shop", "pay", "", 2), 2),
        (rule("bank", "pay", "", 2), 2),
        (rule("bank", "pay", "exportTo: [.],", 2), 1),
        (rule("other", "pay", "", 2), 1),
        (rule("shop", "old", "", 2), 1),
    ] {
        assert_eq!(
            policy(&format!("{service}{root}{other}"), "#v")["budget"]["retries"],
            retries,
            "{other}"
        );
    }
}

#[test]
fn hikaris_settings_are_laid_over_its_defaults() {
    let preset = Sandbox::with(ONE_FAILING_CALL).json("run s.toml --policy hikaricp");
    let mut expected = preset["scenario"]["policy"]["hikaricp"]["pool"].clone();
    expected["min"] = 10.into();
    assert_eq!(
        policy("spring.datasource.hikari.pool-name: a", "")["pool"],
        expected
    );
    // A lifetime under 30 s is taken for a mistake.
    assert_eq!(
        policy("spring.datasource.hikari.maxLifetime: 1800", "")["pool"],
        expected
    );
    let pool = &policy(
        "spring: { datasource: { hikari: { maximum-pool-size: 4, minimum-idle: 9, connection-timeout: 250, max-lifetime: 0 } } }",
        "#hikari",
    )["pool"];
    assert_eq!(
        [
            &pool["size"],
            &pool["min"],
            &pool["max_wait"],
            &pool["max_age"]
        ],
        [&json!(4), &json!(4), &json!("250ms"), &Value::Null]
    );
}

/// Each config has `FIELDS` in one message. Then come the path of that message, and its fields that bear on retries
/// and are not simulated: from Envoy's v3 protos, Istio's API, the Gateway API's types, gRPC's `service_config.proto`
/// and Resilience4j's properties classes.
const FIELDS_TO_NAME: [(&str, &str, &str); 19] = [
    (
        "{ route: { cluster: a }, FIELDS }",
        "",
        "per_request_buffer_limit_bytes request_body_buffer_limit filter_action",
    ),
    (
        "route: { FIELDS }",
        "route.",
        "cluster_header weighted_clusters cluster_specifier_plugin metadata_match idle_timeout flush_timeout retry_policy_typed_config request_mirror_policies rate_limits include_vh_rate_limits hash_policy max_grpc_timeout grpc_timeout_offset internal_redirect_policy max_internal_redirects hedge_policy max_stream_duration",
    ),
    (
        "retry_policy: { FIELDS }",
        "retry_policy.",
        "per_try_idle_timeout retry_priority retry_options_predicates retriable_headers retriable_request_headers",
    ),
    (
        "{ routes: [{ route: {} }], FIELDS }",
        "virtual_host.",
        "matcher rate_limits retry_policy_typed_config hedge_policy per_request_buffer_limit_bytes request_mirror_policies",
    ),
    (
        "route: { cluster: a }\n---\nclusters: [{ name: a, FIELDS }]",
        "cluster.",
        "connect_timeout lb_policy health_checks max_requests_per_connection common_http_protocol_options http2_protocol_options typed_extension_protocol_options outlier_detection lb_subset_config least_request_lb_config common_lb_config load_balancing_policy preconnect_policy cluster_type",
    ),
    (
        "route: { cluster: a }\n---\n{ name: a, circuit_breakers: { FIELDS } }",
        "cluster.circuit_breakers.",
        "per_host_thresholds",
    ),
    (
        "route: { cluster: a }\n---\n{ name: a, circuit_breakers: { thresholds: [{ FIELDS }] } }",
        "cluster.circuit_breakers.thresholds.",
        "max_connections max_pending_requests max_connection_pools",
    ),
    (
        "{ kind: VirtualService, spec: { http: [{ FIELDS }] } }",
        "",
        "fault mirror mirrors mirrorPercent mirrorPercentage",
    ),
    (
        "{ kind: VirtualService, spec: { http: [{ retries: { attempts: 1, FIELDS } }] } }",
        "retries.",
        "retryRemoteLocalities",
    ),
    (
        "{ kind: DestinationRule, spec: { host: a, FIELDS } }",
        "",
        "workloadSelector",
    ),
    (
        "{ kind: DestinationRule, spec: { host: a, trafficPolicy: { FIELDS } } }",
        "trafficPolicy.",
        "loadBalancer outlierDetection",
    ),
    (
        "{ kind: DestinationRule, spec: { host: a, trafficPolicy: { connectionPool: { tcp: { FIELDS } } } } }",
        "trafficPolicy.connectionPool.tcp.",
        "maxConnections connectTimeout maxConnectionDuration idleTimeout",
    ),
    (
        "{ kind: DestinationRule, spec: { host: a, trafficPolicy: { connectionPool: { http: { FIELDS } } } } }",
        "trafficPolicy.connectionPool.http.",
        "http1MaxPendingRequests maxRequestsPerConnection idleTimeout maxConcurrentStreams",
    ),
    (
        "{ kind: HTTPRoute, spec: { rules: [{ FIELDS }] } }",
        "",
        "sessionPersistence",
    ),
    (
        "{ kind: HTTPRoute, spec: { rules: [{ filters: [{ FIELDS }] }] } }",
        "filters.",
        "requestMirror extensionRef",
    ),
    (
        "{ methodConfig: [{}], FIELDS }",
        "",
        "loadBalancingPolicy loadBalancingConfig healthCheckConfig",
    ),
    (
        "resilience4j.retry.instances.a: { FIELDS }",
        "retry.",
        "intervalBiFunction retryExceptionPredicate resultPredicate retryExceptions ignoreExceptions",
    ),
    (
        "resilience4j.circuitbreaker.instances.a: { FIELDS }",
        "circuitbreaker.",
        "slowCallDurationThreshold slowCallRateThreshold maxWaitDurationInHalfOpenState recordExceptions ignoreExceptions recordFailurePredicate recordResultPredicate enableExponentialBackoff",
    ),
    (
        "spring.datasource.hikari: { FIELDS }",
        "hikari.",
        "keepalive-time validation-timeout data-source-properties",
    ),
];

#[test]
fn a_field_that_bears_on_retries_and_is_not_simulated_is_named_and_so_is_a_misspelt_one() {
    for (config, path, fields) in FIELDS_TO_NAME {
        let fields = fields.split(' ').chain(["retrys"]);
        let written: Vec<String> = fields.clone().map(|field| format!("{field}: 1")).collect();
        let paths: Vec<String> = fields.map(|field| format!("{path}{field}")).collect();
        assert_eq!(
            not_simulated(&config.replace("FIELDS", &written.join(", "))),
            paths
        );
    }
}

#[test]
fn what_stands_around_a_route_is_named_too() {
    let filters = "{ name: envoy.filters.http.fault }, { name: envoy.filters.http.local_ratelimit }, { name: default }, { name: envoy.filters.http.router }";
    assert_eq!(
        not_simulated(&format!(
            "{{ http_filters: [{filters}], route_config: {{ virtual_hosts: [{{ routes: [{{ route: {{}} }}] }}] }} }}"
        )),
        ["http_filters.fault", "http_filters.ratelimit"]
    );
    assert_eq!(
        not_simulated(
            "{ kind: VirtualService, spec: { http: [{ headers: { request: { set: { x-envoy-max-retries: '9' } } } }] } }"
        ),
        ["headers.request"]
    );
    assert_eq!(
        not_simulated(
            "kind: List\nitems: [{ kind: EnvoyFilter }, { kind: Service }, { kind: VirtualService, spec: { http: [{}] } }]"
        ),
        ["EnvoyFilter"]
    );
    assert_eq!(
        not_simulated(
            "resilience4j: { retry.instances.a: {}, circuitbreaker.configs.default: { slidingWindowSize: 5 }, thread-pool-bulkhead.instances.a: {} }"
        ),
        ["circuitbreaker.configs.default", "thread-pool-bulkhead"]
    );
}

#[test]
fn a_config_dumps_listeners_count_for_its_routes() {
    let listener = |routes: &str| {
        format!(
            "{{ listener: {{ filter_chains: [{{ filters: [{{ typed_config: {{ request_timeout: 1s, {routes} }} }}] }}] }} }}"
        )
    };
    let routes = "route_config: { virtual_hosts: [{ routes: [{ route: {} }] }] }";
    for dump in [
        format!(
            "{{ static_listeners: [{}] }}, {{ static_route_configs: [{{ {routes} }}] }}",
            listener(routes)
        ),
        format!(
            "{{ dynamic_listeners: [{{ active_state: {} }}] }}, {{ dynamic_route_configs: [{{ {routes} }}] }}",
            listener("rds: {}")
        ),
    ] {
        assert_eq!(
            not_simulated(&format!("configs: [{dump}]")),
            ["request_timeout"]
        );
    }
}

#[test]
fn a_key_of_very_many_parts_is_no_policy() {
    let config = format!("{{\"{}\": 1}}", ["a"; 60_000].join("."));
    sandbox_with(&config).refuses("run s.toml --policy c.yaml", &["c.yaml"]);
}

const WITH_A_FAULT: &str = "{ kind: VirtualService, spec: { http: [{ retries: { attempts: 1 }, fault: { abort: {} } }] } }";

#[test]
fn every_command_names_it_wherever_the_config_is_used() {
    let named = ["c.yaml: `fault` is not simulated"];
    let sandbox = sandbox_with(WITH_A_FAULT);
    sandbox.write(
        "s.toml",
        "trials = 2\nworkload.calls = 2\npolicy.p = { use = 'c.yaml', timeout = '1s' }",
    );
    for command in [
        "run s.toml --out out",
        "run out/result.json",
        "explain s.toml",
        "explain c.yaml",
        "trace s.toml",
        "export s.toml --to python",
        "advise s.toml",
        "tune s.toml --vary policy.p.attempts=1..2",
    ] {
        sandbox.says(command, &named);
    }
    for place in [
        "policy.p.wraps = 'c.yaml'",
        "background.b = { calls = 1, policy = 'c.yaml' }",
        "server = { depends_on = 'db', policy = 'c.yaml' }\nservice.db.service = '1ms'",
        "policy.p.attempts = 1\nvariant.a = {}\nvariant.b.policy.p.use = 'c.yaml'",
    ] {
        sandbox.write("s.toml", format!("trials = 2\nworkload.calls = 2\n{place}"));
        sandbox.says("run s.toml", &named);
        sandbox.refuses("run s.toml --require 'lost == 0'", &named);
    }
}

#[test]
fn a_gate_and_a_diff_refuse_it_until_it_is_accepted_by_name() {
    let sandbox = sandbox_with(WITH_A_FAULT);
    sandbox.write(
        "clean.yaml",
        WITH_A_FAULT.replace(", fault: { abort: {} }", ""),
    );
    let scenario = |accepted: &str, file: &str| {
        format!(
            "accept_unsimulated = [{accepted}]\ntrials = 2\nrequire = 'lost == 0'\npolicy.p.use = '{file}.yaml'"
        )
    };
    sandbox.write("other.toml", scenario("'mirror'", "c"));
    sandbox.write("accepted.toml", scenario("'fault'", "c"));
    sandbox.write("clean.toml", scenario("", "clean"));
    sandbox.refuses(
        "run other.toml",
        &["accept_unsimulated = [\"mirror\", \"fault\"]"],
    );
    sandbox.says("run accepted.toml", &["PASS", "`fault` is not simulated"]);
    // Adding the field and removing it are both changes that the simulation cannot see.
    sandbox.refuses("diff clean.toml other.toml", &["`fault`"]);
    sandbox.refuses("diff accepted.toml clean.toml", &["`fault`"]);
    sandbox.says(
        "diff other.toml accepted.toml",
        &["PASS", "`fault` is not simulated"],
    );
}

#[test]
fn a_config_that_came_in_a_link_of_format_1_opens_under_a_gate() {
    let extract = r#"{"retrystorm_policy":{"policy":{"attempts":3},"left_out":["`fault`"]}}"#;
    let sandbox = sandbox_with(extract);
    assert_eq!(sandbox.times_sent("--policy c.yaml").len(), 3);
    sandbox.says(
        "run s.toml --policy c.yaml --require 'lost <= 1'",
        &["`fault`"],
    );
}

#[test]
fn a_bad_file_is_refused_by_its_name_and_cause() {
    for (text, cause) in [
        ("a: [", "line 1"),
        ("a: 1", "methodConfig"),
        ("retry_policy: { per_try_timeout: 5 }", "per_try_timeout"),
        ("retry_policy: { num_retries: 1.5 }", "whole number"),
        ("retry_policy: 3", "should be a table"),
        (
            "{ kind: VirtualService, spec: { http: { retries: {} } } }",
            "should be a list",
        ),
        (
            "{ kind: VirtualService, spec: { http: [{ retries: { attempts: 1, retryOn: [5xx] } }] } }",
            "retryOn",
        ),
        (
            "methodConfig: [{ retryPolicy: {}, hedgingPolicy: {} }]",
            "not both",
        ),
        (
            "resilience4j.retry.instances.a.waitDuration: ${WAIT}",
            "${WAIT}",
        ),
        ("resilience4j.retry.instances.a.baseConfig: b", "`b`"),
        (
            "resilience4j.retry: { configs.b.baseConfig: b, instances.a.baseConfig: b }",
            "circle",
        ),
    ] {
        sandbox_with(text).refuses("run s.toml --policy c.yaml", &["c.yaml", cause]);
    }
}

#[test]
fn a_wait_that_hikari_would_not_start_with_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yml", "spring.datasource.hikari.connection-timeout: 30");
    sandbox.refuses("explain a.yml", &["30ms", "250ms", "milliseconds"]);
}
