//! Exported configs against their targets' own rules, and advice in the user's own terms.

use regex::Regex;
use retrystorm::{Export, Preset, Runner, Scenario, Target};
use serde_json::{Value, json};

use crate::support::Sandbox;

const CALM: &str = "trials = 1\nworkload.clients = 2\nserver = { latency = '5ms', replicas = 2 }";

fn export_of(policy: &str, target: Target) -> Export {
    let scenario = Scenario::from_toml(CALM).unwrap();
    scenario
        .export(Some(policy), target, &Runner::new())
        .unwrap()
}

/// Each preset's name, with the documents of its export.
fn all_exports(target: Target) -> impl Iterator<Item = (&'static str, Vec<Value>)> {
    let documents =
        move |name| serde_saphyr::from_multiple(&export_of(name, target).code()).unwrap();
    Preset::policies()
        .into_iter()
        .map(move |preset| (preset.name, documents(preset.name)))
}

fn seconds(duration: &Value) -> f64 {
    duration
        .as_str()
        .unwrap()
        .strip_suffix('s')
        .unwrap()
        .parse()
        .unwrap()
}

/// The rules are those of `validateHTTPRetry` in Istio's `validation.go`.
#[test]
fn istio_would_accept_every_presets_export() {
    let words =
        "5xx gateway-error reset connect-failure refused-stream retriable-4xx envoy-ratelimited";
    // Go's `http.StatusText`, from 400 on.
    let statuses = "400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 421 422 423 424 425 426 \
        428 429 431 451 500 501 502 503 504 505 506 507 508 510 511";
    let whole_milliseconds = Regex::new("^[1-9][0-9]*(ms|s|h)$").unwrap();
    for (name, documents) in all_exports(Target::Istio) {
        let route = &documents[0]["spec"]["http"][0];
        let retries = &route["retries"];
        assert!(retries["attempts"].as_u64().unwrap() < 30, "{name}");
        assert!(
            retries["attempts"] != 0 || *retries == json!({ "attempts": 0 }),
            "{name}"
        );
        for condition in retries["retryOn"]
            .as_str()
            .iter()
            .flat_map(|list| list.split(','))
        {
            assert!(
                words
                    .split(' ')
                    .chain(statuses.split_whitespace())
                    .any(|own| own == condition),
                "{name}: {condition}"
            );
        }
        for duration in [
            &route["timeout"],
            &retries["perTryTimeout"],
            &retries["backoff"],
        ] {
            assert!(
                duration
                    .as_str()
                    .is_none_or(|own| whole_milliseconds.is_match(own)),
                "{name}: {duration}"
            );
        }
    }
}

#[test]
fn no_presets_export_lifts_envoys_guards() {
    for (name, documents) in all_exports(Target::Envoy) {
        let (action, thresholds) = (
            &documents[0]["route"],
            &documents[1]["circuit_breakers"]["thresholds"][0],
        );
        let (retries, backoff) = (
            &action["retry_policy"],
            &action["retry_policy"]["retry_back_off"],
        );
        assert!(
            seconds(&action["timeout"]) > 0.0 && retries["num_retries"].as_u64().unwrap() < 30,
            "{name}"
        );
        assert!(
            thresholds["max_retries"] == 3
                || thresholds["retry_budget"]["min_retry_concurrency"] == 3,
            "{name}"
        );
        // Envoy refuses a route that breaks either of these.
        assert!(
            backoff.is_null()
                || (0.001..=seconds(&backoff["max_interval"]))
                    .contains(&seconds(&backoff["base_interval"])),
            "{name}"
        );
        let has_429 = retries["retriable_status_codes"]
            .as_array()
            .is_some_and(|codes| codes.contains(&json!(429)));
        assert_eq!(
            has_429,
            retries["retry_on"]
                .as_str()
                .unwrap()
                .contains("envoy-ratelimited"),
            "{name}"
        );
    }
}

/// The rules are those of its `IntervalFunction` and `RetryConfig`, and of `HikariConfig`.
#[test]
fn resilience4j_would_accept_every_presets_export() {
    for (name, documents) in all_exports(Target::Resilience4j) {
        let instances = documents[0]["resilience4j"]["retry"]["instances"].as_object();
        for retry in instances.into_iter().flat_map(|own| own.values()) {
            let varies =
                retry["enableExponentialBackoff"] == true || retry["enableRandomizedWait"] == true;
            assert!(
                retry["maxAttempts"].as_u64() >= Some(1)
                    && !(varies && retry["waitDuration"] == "0s"),
                "{name}"
            );
            assert!(
                retry["randomizedWaitFactor"]
                    .as_f64()
                    .is_none_or(|factor| (0.0..1.0).contains(&factor)),
                "{name}"
            );
            assert!(
                retry["exponentialBackoffMultiplier"]
                    .as_f64()
                    .is_none_or(|factor| factor >= 1.0),
                "{name}"
            );
        }
        let pool = &documents[0]["spring"]["datasource"]["hikari"];
        assert!(instances.is_some() || pool.is_object(), "{name}");
        assert!(
            pool["connectionTimeout"]
                .as_u64()
                .is_none_or(|wait| wait >= 250),
            "{name}"
        );
    }
}

#[test]
fn every_library_has_a_row_in_the_options_and_code_in_each_language() {
    let options = Sandbox::new().ok("list options");
    for preset in Preset::policies() {
        let is_a_librarys = ["measured", "read only"]
            .iter()
            .any(|word| preset.description().contains(word));
        assert!(
            !is_a_librarys || options.contains(preset.name),
            "{}",
            preset.name
        );
        for target in [Target::Python, Target::Typescript, Target::Go] {
            assert!(
                !export_of(preset.name, target).code().contains("{{"),
                "{}",
                preset.name
            );
        }
    }
}

const MESH: &str = "# Our mesh.
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: { name: cart, namespace: shop }
spec:
  hosts: [cart]
  http:
  - name: health
    match: [{ uri: { exact: /healthz } }]
    route: [{ destination: { host: cart } }]
    retries: { attempts: 7, retryOn: connect-failure }
  - name: main   # Everything else.
    route:
    - destination: { host: cart }
    retries:
      attempts: 4
      perTryTimeout: 300ms
      retryOn: 5xx
---
kind: DestinationRule
metadata: { name: cart, namespace: shop }
spec:
  host: cart
  trafficPolicy:
    connectionPool: { http: { maxRetries: 500, http2MaxRequests: 900 } }
";
const ENVOY: &str = "# Our edge.
static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
          route_config:
            virtual_hosts:
            - name: cart
              retry_policy: { retry_on: 'gateway-error', num_retries: 4, per_try_timeout: 0.3s, retriable_request_headers: [{ name: ':method' }] }
              routes:
              - name: health
                match: { path: /healthz }
                route: { cluster: cart, timeout: 7s }
              - name: main   # Everything else.
                match: { prefix: / }
                route:
                  cluster: cart
  clusters:
  - name: cart
    circuit_breakers: { thresholds: [{ max_retries: 500 }] }
";
const GATEWAY: &str = "# Our gateway.
kind: HTTPRoute
metadata: { name: cart }
spec:
  rules:
  - name: health
    timeouts: { request: 7s }
  - name: main   # Everything else.
    timeouts: { backendRequest: 300ms }
    retry: { attempts: 4, codes: [503] }
";
const SPRING: &str = "# Our service.
resilience4j.retry:
  instances:
    health: { max-attempts: 7 }
    main:   # Everything else.
      max-attempts: 5
      waitDuration: 10ms
resilience4j.timelimiter.instances.main.timeoutDuration: ${WAIT:300ms}
";
const GRPC: &str = r#"{
  "methodConfig": [
    { "name": [{ "service": "health" }], "timeout": "7s" },
    {
      "name": [{ "service": "main" }],
      "timeout": "5s",
      "retryPolicy": { "maxAttempts": 2, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"] }
    }
  ]
}
"#;
const STORM: &str = "trials = 3
workload = { kind = 'poisson', rate = '140/s', duration = '20s', clients = 4, latency_slo = '2s' }
server = { workers = 4, service = { exponential = '20ms' }, fault.f = { kind = 'slow', factor = 5, from = '3s', to = '6s' } }";
const FLAKY: &str = "trials = 3\nworkload = { clients = 300, spread = '10s' }\nserver = { error_rate = '30%', latency = '5ms' }";

fn metrics(sandbox: &Sandbox, arguments: &str) -> Value {
    let rows = sandbox.json(&format!("run {arguments}"))["rows"].take();
    let row = rows.as_array().unwrap().last().unwrap();
    ["attempts", "lost"]
        .iter()
        .map(|metric| row["metrics"][metric]["mean"].clone())
        .collect()
}

/// These tests need only Rust. `test_export.py` has git apply a patch.
fn applied(patch: &str, text: &str) -> String {
    let patch = patch.replace("\n\\ No newline at end of file\n", "\0\n");
    patch
        .split("\n@@")
        .skip(1)
        .fold(text.to_owned(), |text, hunk| {
            let side = |sign: char| {
                let lines = hunk.trim_end_matches('\n').split('\n').skip(1);
                let lines = lines.filter_map(|line| line.strip_prefix([' ', sign]));
                lines
                    .map(|line| format!("{line}\n"))
                    .collect::<String>()
                    .replace("\0\n", "")
            };
            assert_eq!(text.matches(&side('-')).count(), 1, "{hunk}");
            text.replace(&side('-'), &side('+'))
        })
}

#[test]
fn a_patched_config_does_what_was_advised_and_keeps_the_rest() {
    for (file, text, scenario) in [
        ("mesh.yaml", MESH.to_owned(), STORM),
        ("my mesh.yaml", MESH.replace('\n', "\r\n"), STORM),
        ("envoy.yaml", ENVOY.to_owned(), STORM),
        (
            "gateway.yaml",
            format!("\u{feff}{}", GATEWAY.trim_end()),
            STORM,
        ),
        ("application.yml", SPRING.to_owned(), STORM),
        ("grpc.json", GRPC.to_owned(), FLAKY),
    ] {
        let sandbox = Sandbox::with(&format!(
            "{scenario}\npolicy.p.use = '{file}#main'\ncompare = ['p']"
        ));
        sandbox.write(file, &text);
        let of_the_other = format!("s.toml --policy '{file}#health'");
        let other_route = metrics(&sandbox, &of_the_other);
        let advice = sandbox.ok("advise s.toml --out out");
        assert_eq!(sandbox.read(file), text);
        let patched = applied(&sandbox.read("out/changes.patch"), &text);
        sandbox.write(file, &patched);
        assert_eq!(
            metrics(&sandbox, "s.toml"),
            metrics(&sandbox, "out/advised.toml"),
            "{advice}"
        );
        assert_eq!(metrics(&sandbox, &of_the_other), other_route, "{advice}");
        // A route that gets a policy of its own must keep its host's guards.
        assert_eq!(
            patched.matches("retriable_request_headers").count(),
            patched.matches("retry_policy").count(),
            "{patched}"
        );
        assert_eq!(
            patched.contains("${WAIT:"),
            text.contains("${WAIT:"),
            "{patched}"
        );
        for comment in text
            .lines()
            .filter_map(|line| Some(line.split_once('#')?.1))
        {
            assert!(patched.contains(comment), "{patched}");
        }
        assert!(
            !file.ends_with("json") || serde_json::from_str::<Value>(&patched).is_ok(),
            "{patched}"
        );
    }
}

#[test]
fn a_patch_does_not_reach_another_route_through_an_anchor() {
    let sandbox = Sandbox::with(&format!("{STORM}\ncompare = ['mesh.yaml#first']"));
    sandbox.write(
        "mesh.yaml",
        "kind: VirtualService\nspec:\n  http:\n  - name: first\n    match: [{ uri: { exact: /a } }]\n    \
         retries: &usual\n      attempts: 4\n      perTryTimeout: 300ms\n      retryOn: 5xx\n  - name: second\n    retries: *usual\n",
    );
    sandbox.says("advise s.toml --out out", &["by hand", "anchor"]);
    assert!(!sandbox.path().join("out/changes.patch").exists());
}

#[test]
fn a_config_that_is_read_and_written_back_does_the_same() {
    let istio = MESH.replace(
        "retryOn: 5xx",
        "retryOn: connect-failure,refused-stream,unavailable",
    );
    for (file, text, target) in [
        ("a.yaml", MESH, "istio"),
        ("a.yaml", &istio, "istio"),
        (
            "a.yaml",
            &ENVOY.replace(", retriable_request_headers: [{ name: ':method' }]", ""),
            "envoy",
        ),
        ("a.yaml", SPRING, "resilience4j"),
        ("a.json", GRPC, "grpc"),
    ] {
        let sandbox = Sandbox::with(STORM);
        sandbox.write(file, text);
        let written = sandbox.call(&format!("export s.toml --policy {file}#main --to {target}"));
        assert!(
            written.code == 0 && !written.err.contains("config"),
            "{}",
            written.err
        );
        assert_eq!(
            written.out.contains("unavailable"),
            text.contains("unavailable")
        );
        sandbox.write("b.yaml", &written.out);
        assert_eq!(
            metrics(&sandbox, &format!("s.toml --policy {file}#main")),
            metrics(&sandbox, "s.toml --policy b.yaml"),
            "{}",
            written.out
        );
    }
}

#[test]
fn istios_export_retries_the_connects_that_fail_in_a_deploy() {
    let sandbox = Sandbox::with(
        "trials = 2
        workload = { kind = 'poisson', rate = '50/s', duration = '30s' }
        server = { replicas = 4, service = '20ms', fault.deploy = { kind = 'restart', from = '5s', to = '25s', batch = 1, noticed_after = '3s' } }",
    );
    let config = sandbox.ok("export s.toml --policy istio --to istio");
    assert!(
        config.contains("retryOn: connect-failure,refused-stream\n")
            || config.contains("\"connect-failure,refused-stream\""),
        "{config}"
    );
}

#[test]
fn advice_is_in_the_terms_of_the_users_library() {
    let sandbox = Sandbox::with(
        "trials = 20\nworkload = { clients = 200, spread = '10h' }\nhorizon = '20h'\nserver = { error_rate = '45%', latency = '5ms' }",
    );
    for (preset, words) in [
        ("go-retryablehttp", "`RetryMax = "),
        ("polly", "`MaxRetryAttempts = "),
        ("openai-node", "new OpenAI({ maxRetries: "),
    ] {
        let advice = sandbox.ok(&format!("advise s.toml --policy {preset}"));
        assert!(
            advice.contains(words) && !advice.contains("tenacity"),
            "{advice}"
        );
    }
    for (preset, words) in [
        ("go-retryablehttp", "x/time/rate"),
        ("resilience4j", "limitForPeriod"),
        ("openai", "event_hooks"),
    ] {
        sandbox.says(
            &format!("advise --calls 200 --limit 60/min --trials 5 --policy {preset}"),
            &[words],
        );
    }
}

#[test]
fn an_sdk_gets_only_the_options_that_change() {
    assert!(
        export_of("anthropic@0.69", Target::Python)
            .code()
            .contains("AsyncAnthropic(max_retries=2)")
    );
    assert_eq!(
        export_of("openai", Target::Python).code(),
        "import openai\n\nclient = openai.AsyncOpenAI(max_retries=2)\n"
    );
}

#[test]
fn a_pool_within_a_retry_goes_to_hikari() {
    let config = Sandbox::new().ok("export db-failover --policy database --to resilience4j --set workload.rate=20/s --trials 1");
    assert!(
        config.contains("maxAttempts") && config.contains("maximumPoolSize"),
        "{config}"
    );
}

#[test]
fn advice_names_no_wait_that_hikari_would_refuse() {
    let sandbox = Sandbox::with(
        "trials = 3
        workload = { kind = 'poisson', rate = '300/s', duration = '30s', clients = 2, latency_slo = '1s' }
        server = { service = '10ms', fault.f = { kind = 'slow', factor = 20, from = '5s', to = '15s' } }",
    );
    let advice = sandbox.json("advise s.toml --policy hikaricp");
    assert_eq!(advice["advised"]["changes"]["pool.max_wait"], "250ms");
    assert!(
        advice["settings"][0]["options"]
            .as_array()
            .unwrap()
            .contains(&json!("connectionTimeout: 250"))
    );
}

#[test]
fn a_limiter_needs_a_server_with_a_limit_and_a_target_that_has_one() {
    let sandbox = Sandbox::with(CALM);
    sandbox.refuses(
        "export s.toml --policy openai --to nginx",
        &["no limit on requests"],
    );
    sandbox.refuses(
        "export --limit 100/day --calls 5 --to nginx",
        &["that nginx can take"],
    );
    sandbox.refuses("export herd --server --to go", &["nginx or envoy"]);
    sandbox.refuses("advise herd --server --to go", &["nginx or envoy"]);
}

#[test]
fn a_keys_share_of_a_limit_has_no_larger_burst_than_the_whole() {
    let sandbox = Sandbox::with(
        "trials = 3
        workload = { kind = 'poisson', rate = '20/s', duration = '60s', clients = 20 }
        background.hog = { kind = 'poisson', rate = '80/s', duration = '60s', policy = 'urllib3' }
        server = { latency = '20ms', limit.requests = { burst = 50, rate = '50/s' } }
        [policy.openai]",
    );
    let advice = sandbox.ok("advise s.toml --server");
    let bursts = Regex::new(r"burst of (\d+)").unwrap();
    let of_the_advice = advice.split("Capacity").next().unwrap();
    assert!(
        bursts
            .captures_iter(of_the_advice)
            .all(|found| found[1].parse::<u64>().unwrap() <= 50),
        "{advice}"
    );
}

/// 3% of attempts fail all day, and a slowdown tips the retries into a storm.
const FLAKY_AND_SLOW: &str = "trials = 4
workload = { kind = 'poisson', clients = 4, rate = '60/s', duration = '90s' }
server.workers = 10
server.error_rate = '3%'
server.service = { exponential = '100ms' }
server.fault.slow = { kind = 'slow', factor = 4, from = '20s', to = '30s' }";

const IGNORES_DECLINED_CARDS: &str = "resilience4j:
  retry:
    configs:
      default:
        max-attempts: 5
        wait-duration: 100ms
        ignore-exceptions: [com.shop.CardDeclined]
    instances:
      main:
        base-config: default
  timelimiter:
    instances:
      main:
        timeout-duration: 1s
";

#[test]
fn a_patch_keeps_the_exceptions_that_are_ignored_and_the_files_style() {
    let sandbox = Sandbox::with(&format!(
        "{FLAKY_AND_SLOW}\npolicy.p.use = 'application.yml'"
    ));
    sandbox.write("application.yml", IGNORES_DECLINED_CARDS);
    let advice = sandbox.ok("advise s.toml --set server.error_rate=10% --out out");
    let patched = applied(&sandbox.read("out/changes.patch"), IGNORES_DECLINED_CARDS);
    let (_, instance) = patched.split_once("instances:").unwrap();
    assert!(
        instance.contains("CallNotPermitted") && instance.contains("CardDeclined"),
        "{patched}"
    );
    assert!(
        patched.matches("ignore-exceptions").count() == 2 && !advice.contains("wraps"),
        "{advice}"
    );
}

#[test]
fn advice_does_not_buy_its_way_out_of_a_storm_with_an_unnamed_everyday_loss() {
    let sandbox = Sandbox::with(&format!(
        "{FLAKY_AND_SLOW}\npolicy.p.use = 'application.yml'"
    ));
    sandbox.write("application.yml", IGNORES_DECLINED_CARDS);
    sandbox.ok("advise s.toml --out out");
    let calm = metrics(
        &sandbox,
        "out/advised.toml --set server.fault.slow=false --seed 3",
    );
    // With no retries it would be 3% of 5,400 calls.
    assert!(calm[1].as_f64().unwrap() < 30.0, "{calm}");
    // Where the only way is to stop retrying, the price is named.
    let sandbox = Sandbox::with(&format!("{FLAKY_AND_SLOW}\npolicy.p.use = 'mesh.yaml'"));
    sandbox.write("mesh.yaml", "{ kind: HTTPRoute, spec: { rules: [{ timeouts: { request: 6s, backendRequest: 1s }, retry: { codes: [500, 503], attempts: 4, backoff: 50ms } }] } }");
    let advice = sandbox.json("advise s.toml");
    let text = sandbox
        .ok("advise s.toml")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let others = advice["alternatives"].as_array().unwrap().iter();
    let stops_retrying = others
        .chain([&advice["advised"]])
        .any(|own| own["changes"]["attempts"] == 1);
    assert!(
        !stops_retrying
            || text.contains("On a day with no incident, it raises the calls lost from 0%"),
        "{text}"
    );
    // The Gateway API has no jitter.
    assert!(
        !text.contains("random time") && !text.contains("full jitter"),
        "{text}"
    );
}
