//! `import`, on the traces of a naive model of a system that shares no code with the simulator.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Chance, Sandbox, seeded};

const HOP: f64 = 0.001;
const WAIT: f64 = 0.05;

/// Times are in seconds. `attempts`, `share` and `is_optional` are about the calls to it.
#[derive(Clone, Debug)]
struct Service {
    name: String,
    mean_time: f64,
    error_rate: f64,
    attempts: u64,
    share: f64,
    is_optional: bool,
    is_parallel: bool,
    /// A proxy makes the retries, so that they share one client span.
    is_behind_proxy: bool,
    is_traced: bool,
    calls: Vec<Service>,
}

fn service(name: &str, calls: Vec<Service>) -> Service {
    Service {
        name: name.into(),
        mean_time: 0.01,
        error_rate: 0.0,
        attempts: 1,
        share: 1.0,
        is_optional: false,
        is_parallel: false,
        is_behind_proxy: false,
        is_traced: true,
        calls,
    }
}

#[derive(Clone)]
struct Span {
    trace: u64,
    id: u64,
    parent: u64,
    service: String,
    /// `None` for a server's span.
    peer: Option<String>,
    times: [f64; 2],
    succeeded: bool,
}

struct Tracer {
    chance: Chance,
    spans: Vec<Span>,
    trace: u64,
    ids: u64,
}

impl Tracer {
    /// 1,500 requests at 20 a second, to each of the `entries` in turn.
    fn spans_of(entries: &[Service]) -> Vec<Span> {
        let mut tracer = Self {
            chance: Chance::new(1),
            spans: Vec::new(),
            trace: 0,
            ids: 0,
        };
        let mut now = 0.0;
        for entry in entries.iter().cycle().take(1500) {
            now += tracer.chance.exponential(0.05);
            tracer.trace += 1;
            tracer.serve(entry, 0, now);
        }
        tracer.spans
    }

    fn new_id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    fn serve(&mut self, own: &Service, parent: u64, start: f64) -> (f64, bool) {
        let id = self.new_id();
        let ready = start + self.chance.exponential(own.mean_time);
        let (mut end, mut succeeded) = (ready, true);
        for callee in &own.calls {
            if self.chance.share() < callee.share && (succeeded || own.is_parallel) {
                let (ended, worked) =
                    self.call(own, callee, id, if own.is_parallel { ready } else { end });
                end = end.max(ended);
                succeeded &= worked || callee.is_optional;
            }
        }
        succeeded &= self.chance.share() >= own.error_rate;
        if own.is_traced {
            self.spans.push(Span {
                trace: self.trace,
                id,
                parent,
                service: own.name.clone(),
                peer: None,
                times: [start, end],
                succeeded,
            });
        }
        (end, succeeded)
    }

    fn call(
        &mut self,
        caller: &Service,
        callee: &Service,
        parent: u64,
        mut now: f64,
    ) -> (f64, bool) {
        let (mut id, mut start) = (self.new_id(), now);
        for attempt in 1.. {
            let (answered, succeeded) = self.serve(callee, id, now + HOP);
            now = answered + HOP;
            let is_last = succeeded || attempt == callee.attempts;
            if is_last || !callee.is_behind_proxy {
                let peer = Some(callee.name.clone());
                self.spans.push(Span {
                    trace: self.trace,
                    id,
                    parent,
                    service: caller.name.clone(),
                    peer,
                    times: [start, now],
                    succeeded,
                });
                (id, start) = (self.new_id(), now + WAIT);
            }
            if is_last {
                return (now, succeeded);
            }
            now += WAIT;
        }
        unreachable!()
    }
}

fn microseconds(seconds: f64) -> u64 {
    1_790_000_000_000_000 + (seconds * 1e6) as u64
}

/// One line for each span, as the collector's file exporter may write.
fn as_otel(spans: &[Span]) -> String {
    let line = |span: &Span| {
        let [start, end] = span.times.map(|time| format!("{}000", microseconds(time)));
        let own = json!({
            "traceId": format!("{:032x}", span.trace), "spanId": format!("{:016x}", span.id),
            "parentSpanId": if span.parent == 0 { String::new() } else { format!("{:016x}", span.parent) },
            "name": "GET", "kind": if span.peer.is_some() { 3 } else { 2 },
            "startTimeUnixNano": start, "endTimeUnixNano": end,
            "attributes": [
                { "key": "http.response.status_code", "value": { "intValue": if span.succeeded { "200" } else { "500" } } },
                { "key": "server.address", "value": { "stringValue": span.peer } },
            ],
        });
        let resource = json!({ "attributes": [{ "key": "service.name", "value": { "stringValue": span.service } }] });
        format!(
            "{}\n",
            json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": [own] }] }] })
        )
    };
    spans.iter().map(line).collect()
}

fn as_jaeger(spans: &[Span]) -> String {
    let trace = |spans: &[Span]| {
        let own = |span: &Span| {
            let [start, end] = span.times.map(microseconds);
            let parent = (span.parent != 0).then(
                || json!([{ "refType": "CHILD_OF", "spanID": format!("{:016x}", span.parent) }]),
            );
            json!({
                "traceID": format!("{:x}", span.trace), "spanID": format!("{:x}", span.id), "references": parent,
                "operationName": "GET", "startTime": start, "duration": end - start, "processID": span.service,
                "tags": [
                    { "key": "span.kind", "value": if span.peer.is_some() { "client" } else { "server" } },
                    { "key": "http.status_code", "value": if span.succeeded { 200 } else { 500 } },
                    { "key": "net.peer.name", "value": span.peer },
                ],
            })
        };
        let processes = spans.iter().map(|span| {
            (
                span.service.clone(),
                json!({ "serviceName": span.service, "tags": null }),
            )
        });
        json!({ "spans": spans.iter().map(own).collect::<Vec<_>>(), "processes": Value::from_iter(processes) })
    };
    let traces: Vec<_> = spans
        .chunk_by(|a, b| a.trace == b.trace)
        .map(trace)
        .collect();
    json!({ "data": traces, "errors": null }).to_string()
}

fn sandbox_with(entries: &[Service]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("traces.json", as_otel(&Tracer::spans_of(entries)));
    sandbox
}

fn imported(sandbox: &Sandbox, arguments: &str) -> Value {
    toml::from_str(&sandbox.ok(&format!("import {arguments}"))).unwrap()
}

fn percent(share: &Value, unset: f64) -> f64 {
    share.as_str().map_or(unset, |text| {
        text.trim_end_matches('%').parse::<f64>().unwrap() / 100.0
    })
}

fn list(one_or_several: &Value) -> Vec<Value> {
    match one_or_several {
        Value::Null => Vec::new(),
        Value::Array(several) => several.clone(),
        one => vec![one.clone()],
    }
}

/// A tolerance is about four standard errors, at the 500 or so requests that the rarest service gets.
fn assert_is_given_back(own: &Service, table: &Value, scenario: &Value) {
    assert!(
        (percent(&table["error_rate"], 0.0) - own.error_rate).abs() < 0.09,
        "{own:?}: {table}"
    );
    let draw = &table["service"];
    let (time, share_of_mean) = draw["exponential"]
        .as_str()
        .map_or((&draw["lognormal"]["median"], 2_f64.ln()), |_| {
            (&draw["exponential"], 1.0)
        });
    let milliseconds: f64 = time
        .as_str()
        .unwrap()
        .trim_end_matches("ms")
        .parse()
        .unwrap();
    assert!(
        (milliseconds / 1000.0 / share_of_mean / own.mean_time - 1.0).abs() < 0.25,
        "{own:?}: {table}"
    );
    assert_eq!(
        table["fan_out"] == "parallel",
        own.is_parallel && own.calls.len() > 1
    );
    let entries = list(&table["depends_on"]);
    assert_eq!(entries.len(), own.calls.len(), "{table}");
    for callee in &own.calls {
        let entry = entries
            .iter()
            .find(|entry| entry["service"] == callee.name)
            .unwrap();
        assert!(
            (percent(&entry["share"], 1.0) - callee.share).abs() < 0.09,
            "{callee:?}: {entry}"
        );
        if callee.error_rate > 0.0 {
            let policy = &scenario["policy"][entry["policy"].as_str().unwrap()];
            assert_eq!(policy["attempts"], callee.attempts, "{callee:?}: {policy}");
            assert_eq!(
                entry["optional"] == true,
                callee.is_optional,
                "{callee:?}: {entry}"
            );
        }
        assert_is_given_back(callee, &scenario["service"][&callee.name], scenario);
    }
}

fn any_system() -> impl Strategy<Value = Service> {
    let one = (
        0.005..0.05,
        prop::sample::select(vec![0.0, 0.3]),
        1..=3_u64,
        prop::sample::select(vec![0.7, 1.0]),
        any::<[bool; 3]>(),
    );
    let any_one = one.prop_map(
        |(mean_time, error_rate, attempts, share, [is_optional, is_parallel, is_behind_proxy])| {
            Service {
                mean_time,
                error_rate,
                attempts,
                share,
                is_optional,
                is_parallel,
                is_behind_proxy,
                ..service("", Vec::new())
            }
        },
    );
    (prop::collection::vec(any_one, 2..=5), any::<[bool; 5]>()).prop_map(|(mut all, is_deep)| {
        // Each is called by the first service, or by the second.
        while all.len() > 1 {
            let index = all.len() - 1;
            let last = Service {
                name: format!("s{index}"),
                ..all.pop().unwrap()
            };
            all[usize::from(index > 1 && is_deep[index])]
                .calls
                .push(last);
        }
        Service {
            name: "s0".into(),
            ..all.remove(0)
        }
    })
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_systems_own_traces_give_it_back(system in any_system()) {
        let sandbox = sandbox_with(std::slice::from_ref(&system));
        let scenario = imported(&sandbox, "traces.json");
        let rate: f64 = scenario["workload"]["rate"].as_str().unwrap().trim_end_matches("/s").parse().unwrap();
        prop_assert!((rate / 20.0 - 1.0).abs() < 0.1);
        assert_is_given_back(&system, &scenario["server"], &scenario);
    }
}

fn shop() -> Service {
    let db = Service {
        is_traced: false,
        ..service("db", Vec::new())
    };
    let cart = Service {
        error_rate: 0.2,
        attempts: 2,
        ..service("cart", vec![db.clone(), db])
    };
    service("front", vec![cart])
}

#[test]
fn jaeger_and_overlapping_exports_give_the_same_scenario() {
    let spans = Tracer::spans_of(&[shop()]);
    let sandbox = sandbox_with(&[shop()]);
    sandbox.write("jaeger.json", as_jaeger(&spans));
    let scenario = imported(&sandbox, "traces.json");
    assert_eq!(imported(&sandbox, "jaeger.json"), scenario);
    assert_eq!(imported(&sandbox, "traces.json jaeger.json"), scenario);
    assert_eq!(list(&scenario["service"]["cart"]["depends_on"]).len(), 2);
    assert_eq!(scenario["service"]["cart"]["latency"], "1ms");
    assert_eq!(
        scenario["policy"]["front-to-cart"]["backoff"],
        json!({ "kind": "constant", "base": "50ms", "jitter": "none" })
    );
}

#[test]
fn a_clock_that_is_off_changes_nothing() {
    let sandbox = sandbox_with(&[shop()]);
    let mut spans = Tracer::spans_of(&[shop()]);
    for span in spans.iter_mut().filter(|span| span.service == "cart") {
        span.times = span.times.map(|time| time + 4.0);
    }
    sandbox.write("skewed.json", as_otel(&spans));
    assert_eq!(
        imported(&sandbox, "skewed.json"),
        imported(&sandbox, "traces.json")
    );
}

#[test]
fn the_file_runs_follows_its_configs_and_has_incidents_to_switch_on() {
    let mesh = |retries: u32| {
        format!(
            "kind: VirtualService\nmetadata: {{ name: cart }}\nspec: {{ http: [{{ retries: {{ attempts: {retries}, retryOn: 5xx }} }}] }}\n---\n\
                 kind: Deployment\nmetadata: {{ name: cart }}\nspec: {{ replicas: 3 }}"
        )
    };
    let cart = Service {
        error_rate: 0.2,
        attempts: 2,
        is_behind_proxy: true,
        ..service("cart", Vec::new())
    };
    let sandbox = sandbox_with(&[service("front", vec![cart])]);
    sandbox.write("mesh.yaml", mesh(1));
    sandbox.says(
        "import traces.json mesh.yaml --sampled 100% --out out/s.toml",
        &["latencies match the traces"],
    );
    let amplification = || {
        sandbox.json("run out/s.toml")["rows"][0]["services"]["cart"]["metrics"]["amplification"]["mean"].as_f64().unwrap()
    };
    assert!((amplification() - 1.2).abs() < 0.04);
    sandbox.write("mesh.yaml", mesh(0));
    assert_eq!(amplification(), 1.0);

    let text = sandbox.read("out/s.toml");
    assert!(
        text.contains("deployment = \"../mesh.yaml#cart\""),
        "{text}"
    );
    sandbox.write(
        "out/s.toml",
        text.replace("# [variant.cart", "[variant.cart")
            .replace("# service.cart", "service.cart"),
    );
    let p99 =
        sandbox.json("run out/s.toml")["rows"][0]["metrics"]["latency_p99_s"]["mean"].as_f64();
    assert!(p99 > Some(1.0));
    sandbox.refuses("import traces.json --out out/s.toml", &["already exists"]);
}

#[test]
fn an_application_that_retries_above_its_mesh_gets_both_layers() {
    let sandbox = sandbox_with(&[shop()]);
    sandbox.write(
        "mesh.yaml",
        "kind: VirtualService\nmetadata: { name: cart }\nspec: { http: [{ timeout: 2s }] }",
    );
    let policy = &imported(&sandbox, "traces.json mesh.yaml")["policy"]["front-to-cart"];
    assert_eq!(
        [&policy["attempts"], &policy["wraps"]],
        [&json!(2), &json!("mesh.yaml#cart")]
    );
}

#[test]
fn several_entries_become_classes_and_one_can_be_chosen() {
    let sandbox = sandbox_with(&[shop(), shop(), service("admin", Vec::new())]);
    let scenario = imported(&sandbox, "traces.json --sampled 10%");
    assert_eq!(
        scenario["workload"]["class"],
        json!({ "front": { "share": "66.67%" }, "admin": { "share": "33.33%" } })
    );
    let rate: f64 = scenario["workload"]["rate"]
        .as_str()
        .unwrap()
        .trim_end_matches("/s")
        .parse()
        .unwrap();
    assert!((rate / 200.0 - 1.0).abs() < 0.1 && scenario["assumed"].get("workload.rate").is_none());
    let part = imported(&sandbox, "traces.json --entry cart");
    assert_eq!(
        (
            &part["server"]["name"],
            part["service"].as_object().unwrap().len()
        ),
        (&json!("cart"), 1)
    );
    sandbox.refuses("import traces.json --entry carts", &["did you mean `cart`"]);
}

#[test]
fn cycles_odd_names_and_too_many_services_still_give_a_scenario_that_runs() {
    let odd = "a \"b\"\n[server]";
    let sandbox = sandbox_with(&[
        service(
            "front",
            vec![service(odd, vec![service("front", Vec::new())])],
        ),
        service(odd, vec![service("front", Vec::new())]),
    ]);
    sandbox.says(
        "import traces.json --out s.toml",
        &["front-2", "a-b-server", "no cycle"],
    );
    let many = (0..40).map(|index| Service {
        share: 0.1,
        ..service(&format!("s{index}"), Vec::new())
    });
    sandbox_with(&[service("front", many.collect())])
        .says("import traces.json", &["at most 32 services, so the 9"]);
}

#[test]
fn a_model_that_misses_the_traces_says_so() {
    // A third of the requests make three slow calls, and the rest make none. In the model, most make one or two.
    let slow = ["a", "b", "c"].map(|name| Service {
        mean_time: 1.0,
        ..service(name, Vec::new())
    });
    let quick = service("front", Vec::new());
    let sandbox = sandbox_with(&[service("front", slow.into()), quick.clone(), quick]);
    sandbox.says(
        "import traces.json --out s.toml",
        &["differ from the traces for front"],
    );
}

#[test]
fn configs_alone_give_what_they_hold() {
    let sandbox = Sandbox::new();
    let route = |name: &str| {
        format!(
            "kind: VirtualService\nmetadata: {{ name: {name} }}\nspec: {{ http: [{{ timeout: 2s }}] }}\n---\n"
        )
    };
    sandbox.write("mesh.yaml", route("cart") + &route("pay"));
    let scenario = imported(&sandbox, "mesh.yaml");
    let policies: Vec<_> = list(&scenario["server"]["depends_on"])
        .iter()
        .map(|entry| entry["policy"].clone())
        .collect();
    assert_eq!(policies, ["mesh.yaml#cart", "mesh.yaml#pay"]);
    assert!(scenario["assumed"]["service.pay.service"]["range"].is_array());
}

#[test]
fn a_file_that_is_not_traces_gets_its_cause() {
    let sandbox = Sandbox::new();
    let traces = as_otel(&Tracer::spans_of(&[shop()]));
    for (text, cause) in [
        (&traces[..traces.len() - 20], "cut short"),
        ("{}", "has no spans"),
        ("time,status", "not OpenTelemetry's JSON"),
        (
            r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"spanId": "1"}]}]}]}"#,
            "no `traceId`",
        ),
        (traces.lines().next().unwrap(), "export more traces"),
    ] {
        sandbox.write("traces.json", text);
        sandbox.refuses("import traces.json", &[cause]);
    }
}

/// 200 requests to `front` at 20 a second, each of 30 ms, with these client spans to `cart`: start, end and status.
fn with_calls(calls: &[(f64, f64, bool)]) -> Vec<Span> {
    let request = |trace: u64| {
        let at = trace as f64 / 20.0;
        let root = Span {
            trace,
            id: 1,
            parent: 0,
            service: "front".into(),
            peer: None,
            times: [at, at + 0.03],
            succeeded: true,
        };
        let call = |((start, end, succeeded), id): (&(f64, f64, bool), u64)| Span {
            id,
            parent: 1,
            peer: Some("cart".into()),
            times: [at + start, at + end],
            succeeded: *succeeded,
            ..root.clone()
        };
        [
            calls.iter().zip(2..).map(call).collect(),
            vec![root.clone()],
        ]
        .concat()
    };
    (1..=200).flat_map(request).collect()
}

#[test]
fn hedges_loops_and_calls_that_no_one_waits_for_are_not_taken_for_retries() {
    let sandbox = Sandbox::new();
    let scenario_of = |text: String| {
        sandbox.write("traces.json", text);
        imported(&sandbox, "traces.json")
    };
    let hedged = as_otel(&with_calls(&[(0.0, 0.0201, false), (0.01, 0.02, true)]));
    let hedged = scenario_of(
        hedged
            .replace(r#"{"intValue":"500"}}"#, r#"{}}"#)
            .replace(r#""kind":3,"#, r#""kind":3,"status":{"code":2},"#)
            .replace(r#""200""#, r#""404""#),
    );
    assert_eq!(
        hedged["server"]["depends_on"],
        json!({ "service": "cart", "policy": "unknown" })
    );

    let in_a_loop = scenario_of(as_otel(&with_calls(&[
        (0.0, 0.005, true),
        (0.005, 0.01, false),
        (0.01, 0.015, true),
    ])));
    assert_eq!(in_a_loop["policy"]["front-to-cart"]["attempts"], 1);
    let in_parallel = scenario_of(as_otel(&with_calls(&[
        (0.0, 0.005, false),
        (0.001, 0.01, true),
        (0.015, 0.02, true),
    ])));
    assert_eq!(in_parallel["policy"]["front-to-cart"]["attempts"], 2);
    assert_eq!(list(&in_parallel["server"]["depends_on"]).len(), 2);

    let not_awaited = scenario_of(as_otel(&with_calls(&[(0.02, 0.3, true)])));
    assert_eq!(
        [
            &not_awaited["server"]["depends_on"],
            &not_awaited["server"]["service"]
        ],
        [&Value::Null, &json!("30ms")]
    );
}

#[test]
fn the_time_between_two_exports_does_not_lower_the_rate() {
    let mut spans = with_calls(&[]);
    for span in &mut spans[100..] {
        span.times = span.times.map(|time| time + 3600.0);
    }
    let sandbox = Sandbox::new();
    sandbox.write("traces.json", as_otel(&spans));
    assert_eq!(
        imported(&sandbox, "traces.json")["workload"]["rate"],
        "20/s"
    );
}
