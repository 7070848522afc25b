//! The playground's engine, asked as its page asks it. `tests/python/test_playground.py` drives the page.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::mpsc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use retrystorm::{Format, Playground, Preset, Runner, Scenario};
use serde_json::{Value, json};

use crate::support::{Sandbox, mean};

const COMMENTED: &str = r#"# Why this file exists.
compare = ["openai", "mine"] # the candidates
trials = 3

[workload] # at once
clients = 60 # one for each pod

# From the provider's page.
[server.limit.requests]
burst = 20
rate = "10/s" # tier 1

[policy.mine]
use = "full-jitter"
backoff = { base = "1s", cap = "8s" } # a guess
"#;

/// Every message about one request.
fn messages(scenario: Value, question: Value) -> Vec<Value> {
    let (sender, received) = mpsc::channel();
    let request = json!({ "scenario": scenario, "question": question }).to_string();
    Playground::answer(request.as_bytes(), Runner::new(), move |message| {
        sender
            .send(serde_json::from_str(&message).unwrap())
            .unwrap();
    });
    received.try_iter().collect()
}

fn last_message(text: &str, question: Value) -> Value {
    messages(json!({ "name": "s", "text": text }), question)
        .pop()
        .unwrap()
}

#[track_caller]
fn answer(text: &str, question: Value) -> Value {
    let mut last = last_message(text, question);
    assert!(last["error"].is_null(), "{}\n{text}", last["error"]);
    last["answer"].take()
}

#[track_caller]
fn rewritten(text: &str, rewrites: Value) -> String {
    let described = answer(text, json!({ "ask": "describe", "rewrites": rewrites }));
    described["text"].as_str().unwrap().to_owned()
}

fn set(key: &str, value: &str) -> Value {
    json!({ "rewrite": "set", "path": key.split('.').collect::<Vec<_>>(), "value": value })
}

fn figures(scenario: &Scenario) -> String {
    scenario.run().unwrap().render(Format::Csv).unwrap()
}

fn figures_of(text: &str) -> String {
    figures(&Scenario::from_toml(text).unwrap_or_else(|error| panic!("{error}\n{text}")))
}

fn comments(text: &str) -> Vec<&str> {
    text.lines()
        .filter_map(|line| Some(line.split_once('#')?.1))
        .collect()
}

fn all_controls(controls: &Value) -> Vec<&Value> {
    let here = controls.as_array().into_iter().flatten();
    here.flat_map(|control| [vec![control], all_controls(&control["children"])].concat())
        .collect()
}

fn controls_of(text: &str) -> Value {
    answer(text, json!({ "ask": "describe", "rewrites": [] }))["controls"].take()
}

#[test]
fn a_rewritten_text_keeps_its_comments_and_gives_the_figures_of_the_override() {
    for (key, value) in [
        ("workload.clients", "90"),
        ("server.limit.requests.rate", "4/s"),
        ("server.limit.daily", r#"{ kind = "quota", limit = 50 }"#),
        ("server.latency", "20ms"),
        ("policy.mine.backoff.cap", "2s"),
        ("policy.mine.pace", r#"{ rate = "5/s", scope = "shared" }"#),
        ("policy.openai.attempts", "6"),
        ("policy.openai.hint.max", "500ms"),
        ("policy.openai.hint", "false"),
        ("seed", "9"),
    ] {
        let text = rewritten(COMMENTED, json!([set(key, value)]));
        let mut overridden = Scenario::from_toml(COMMENTED).unwrap();
        overridden.set(key, value).unwrap();
        assert_ne!(
            figures(&overridden),
            figures_of(COMMENTED),
            "{key} does nothing"
        );
        assert_eq!(figures_of(&text), figures(&overridden), "{key}:\n{text}");
        assert_eq!(comments(&text), comments(COMMENTED), "{key}");
    }
}

#[test]
fn moving_a_value_changes_only_that_value() {
    let text = rewritten(
        COMMENTED,
        json!([
            set("workload.clients", "90"),
            set("policy.mine.backoff.cap", "2s")
        ]),
    );
    assert_eq!(text, COMMENTED.replace("60", "90").replace("8s", "2s"));
}

#[test]
fn every_shipped_scenario_asks_a_question_and_has_sliders_that_read_back_what_they_set() {
    for preset in Preset::scenarios() {
        assert!(preset.description().ends_with('?'), "{}", preset.name);
        let controls = controls_of(preset.text);
        let controls = all_controls(&controls);
        let counts = controls
            .iter()
            .filter(|control| control["quantity"]["kind"] == "count" && control["isGiven"] == true);
        for control in counts.step_by(3) {
            let rewrite = json!({ "rewrite": "set", "path": control["path"], "value": "7" });
            let described = answer(
                preset.text,
                json!({ "ask": "describe", "rewrites": [rewrite] }),
            );
            let after = all_controls(&described["controls"]);
            let moved = after
                .iter()
                .find(|other| other["key"] == control["key"])
                .unwrap();
            assert_eq!(moved["value"], "7", "{} {}", preset.name, control["key"]);
            assert_eq!(
                comments(described["text"].as_str().unwrap()),
                comments(preset.text)
            );
        }
    }
}

/// The names of all keys anywhere in a JSON Schema.
fn names_of_keys(schema: &Value, names: &mut BTreeSet<String>) {
    names.extend(
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|keys| keys.keys().cloned()),
    );
    let tables = schema
        .as_object()
        .into_iter()
        .flat_map(|table| table.values());
    for inner in tables.chain(schema.as_array().into_iter().flatten()) {
        names_of_keys(inner, names);
    }
}

/// Each way in which this control makes a table, or changes one's kind: a path, and the value to set there.
fn table_moves(control: &Value) -> Vec<(Vec<String>, String)> {
    let path: Vec<String> = serde_json::from_value(control["path"].clone()).unwrap();
    let name = path.last().unwrap();
    let mut moves = Vec::new();
    if control["mayBeATable"] == true {
        moves.push((path.clone(), "{}"));
    }
    if control["entryForm"]
        .as_str()
        .is_some_and(|form| form.contains("table"))
    {
        moves.push(([&path[..], &["new".into()]].concat(), "{}"));
    }
    if name == "kind" {
        moves.extend(
            control["words"]
                .as_array()
                .unwrap()
                .iter()
                .map(|kind| (path.clone(), kind.as_str().unwrap())),
        );
    }
    moves
        .into_iter()
        .map(|(path, value)| (path, value.to_owned()))
        .collect()
}

#[test]
fn every_key_of_the_schema_is_reached_by_setting_up_tables_and_choosing_kinds() {
    let mut unreached = BTreeSet::new();
    names_of_keys(&json!(Scenario::schema()), &mut unreached);
    let mut tried = BTreeSet::new();
    let mut texts = vec!["[policy.mine]\n".to_owned()];
    while let Some(text) = texts.pop() {
        for control in all_controls(&controls_of(&text)) {
            let path: Vec<String> = serde_json::from_value(control["path"].clone()).unwrap();
            let name = path.last().unwrap();
            unreached.remove(name);
            for (path, value) in table_moves(control) {
                // A table has the same keys wherever it stands.
                if tried.insert((
                    path[path.len().saturating_sub(2)..].to_vec(),
                    value.to_owned(),
                )) {
                    texts.push(rewritten(
                        &text,
                        json!([{ "rewrite": "set", "path": path, "value": value }]),
                    ));
                }
            }
        }
    }
    // A draw or a jitter is typed whole, in one field. Guesses are edited in the text.
    let typed_whole = "add exponential lognormal mean median normal p99 range sd sigma uniform why";
    assert_eq!(Vec::from_iter(unreached).join(" "), typed_whole);
}

#[test]
fn each_table_that_is_set_up_and_each_kind_that_is_chosen_starts_valid() {
    let start = "trials = 1\nworkload = { kind = 'poisson', rate = '1/s', duration = '2m' }\n\
        server = { workers = 2, service = '10ms', depends_on = 'db' }\nservice.db = {}\npolicy.mine.attempts = 2\n";
    let (mut tried, mut invalid) = (BTreeSet::new(), Vec::new());
    let mut texts = vec![start.to_owned()];
    while let Some(text) = texts.pop() {
        for (path, value) in all_controls(&controls_of(&text))
            .into_iter()
            .flat_map(table_moves)
        {
            if tried.insert((path[path.len().saturating_sub(2)..].to_vec(), value.clone())) {
                let after = rewritten(
                    &text,
                    json!([{ "rewrite": "set", "path": path, "value": value }]),
                );
                match mistake_in(&after) {
                    None => texts.push(after),
                    Some(_) => invalid.push(path[path.len() - 1].clone()),
                }
            }
        }
    }
    // These need a file, a service or an answer that only the user can name, or a setting that must come first.
    // Some are also keys that the schema offers in a place that does not take them.
    let known = "autoscale cache change default_cost depends_on fallback fault kind mix new policy write_cost";
    let kinds = invalid.iter().filter(|key| *key == "kind").count();
    assert_eq!(
        kinds, 3,
        "a replay for the workload and for other traffic, and a flush with no cache"
    );
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(invalid)).join(" "),
        known
    );
}

#[test]
fn a_copied_and_renamed_policy_has_the_figures_of_its_original() {
    let text = rewritten(
        COMMENTED,
        json!([
            { "rewrite": "copy-policy", "name": "mine" },
            { "rewrite": "rename-policy", "name": "mine-2", "to": "a \"twin\".b" },
            { "rewrite": "rename-policy", "name": "openai", "to": "sdk" },
            { "rewrite": "add-policy", "name": "paced" },
            { "rewrite": "remove-policy", "name": "mine" },
        ]),
    );
    let [before, after] =
        [COMMENTED, &text].map(|text| Scenario::from_toml(text).unwrap().run().unwrap());
    let names: Vec<_> = after.rows().iter().map(|row| row.policy()).collect();
    assert_eq!(names, ["sdk", "a \"twin\".b", "paced"]);
    for (old, new) in before.rows().iter().zip(after.rows()) {
        assert_eq!(mean(old, "completion_s"), mean(new, "completion_s"));
    }
    assert!(!text.contains("mine"), "{text}");
}

/// What `run` would refuse it for, if anything.
fn mistake_in(text: &str) -> Option<String> {
    let study = Scenario::from_toml(text).and_then(|scenario| scenario.study());
    study.err().map(|error| error.to_string())
}

#[test]
fn whatever_is_added_on_the_diagram_of_a_shipped_scenario_is_valid_and_can_be_removed() {
    let mut refusals = Vec::new();
    for name in [
        "herd",
        "outage",
        "call-chain",
        "cache-flush",
        "broker-restart",
        "llm-job",
        "db-failover",
    ] {
        let text = Preset::scenarios()
            .into_iter()
            .find(|preset| preset.name == name)
            .unwrap()
            .text;
        let diagram = answer(text, json!({ "ask": "describe", "rewrites": [] }))["diagram"].take();
        let last = diagram["arrows"].as_array().unwrap().last().unwrap();
        let (from, to) = (&last["from"], &last["to"]);
        let incidents = ["errors", "pause", "slow", "restart"].map(|kind| ("add-incident", kind));
        let parts = ["add-service", "add-cache", "add-limit", "add-pool"].map(|part| (part, ""));
        for (rewrite, kind) in parts.into_iter().chain(incidents) {
            let rewrites = json!([{ "rewrite": rewrite, "from": from, "to": to, "kind": kind }]);
            let last = last_message(text, json!({ "ask": "describe", "rewrites": rewrites }));
            let Some(added) = last["answer"]["text"].as_str() else {
                refusals.push(format!("{name} {rewrite}: {}", last["error"]["message"]));
                continue;
            };
            assert_eq!(mistake_in(added), None, "{name} {rewrite}");
            assert_ne!(added, text);
            assert_eq!(comments(added), comments(text), "{name} {rewrite}");
            assert!(
                added.matches("use = ").count() >= text.matches("use = ").count(),
                "{added}"
            );
            if rewrite == "add-service" {
                let removed = rewritten(
                    added,
                    json!([{ "rewrite": "remove-service", "name": "backend" }]),
                );
                assert!(
                    !removed.contains("backend") && mistake_in(&removed).is_none(),
                    "{removed}"
                );
            }
        }
    }
    refusals.retain(|refusal| !refusal.contains("have a connection pool already"));
    assert_eq!(refusals, [""; 0]);
}

#[test]
fn a_renamed_service_is_renamed_wherever_it_is_named() {
    for (scenario, service) in [
        ("db-failover", "db"),
        ("gateway-fallback", "second"),
        ("mobile-gateway", "api"),
    ] {
        let text = Preset::scenarios()
            .into_iter()
            .find(|preset| preset.name == scenario)
            .unwrap()
            .text;
        let renamed = rewritten(
            text,
            json!([{ "rewrite": "rename-service", "name": service, "to": "mine" }]),
        );
        assert_eq!(mistake_in(&renamed), None);
        assert!(
            !renamed.contains(&format!("[service.{service}")),
            "{renamed}"
        );
        let described = answer(&renamed, json!({ "ask": "describe", "rewrites": [] }));
        let arrows = described["diagram"]["arrows"].as_array().unwrap();
        assert!(
            arrows.iter().any(|arrow| arrow["to"] == "mine"),
            "{scenario}"
        );
    }
}

#[test]
fn a_list_keeps_the_comments_of_the_items_that_stay() {
    let text = "compare = [ # why\n  \"openai\", # ours\n  # a rival\n  \"paced\" # theirs\n]\n";
    let added = rewritten(
        text,
        json!([{ "rewrite": "add-policy", "name": "urllib3" }]),
    );
    assert_eq!(
        added,
        text.replace("\" # theirs", "\", # theirs\n  \"urllib3\",")
    );
    let removed = rewritten(
        &added,
        json!([{ "rewrite": "remove-policy", "name": "openai" }]),
    );
    assert_eq!(comments(&removed), [" why", " a rival", " theirs"]);
}

#[test]
fn a_change_that_ends_a_sweep_says_so() {
    let text = format!("{COMMENTED}[vary]\n\"workload.clients\" = [10, 20]\n");
    let ended = |key| {
        answer(
            &text,
            json!({ "ask": "describe", "rewrites": [set(key, "30")] }),
        )["endedSweeps"]
            .take()
    };
    assert_eq!(
        [ended("workload.clients"), ended("seed")],
        [json!(["workload.clients"]), json!([])]
    );
}

#[test]
fn a_saved_run_is_drawn_again_as_it_was_and_reads_no_file() {
    let run = answer(COMMENTED, json!({ "ask": "run", "width": 600 }));
    let saved = run["saved"].as_str().unwrap();
    let drawn = |saved: &str| {
        answer(
            COMMENTED,
            json!({ "ask": "charts", "saved": saved, "options": { "width": 600 } }),
        )
    };
    assert_eq!(drawn(saved)["charts"], run["charts"]);
    let mut edited: Value = serde_json::from_str(saved).unwrap();
    edited["scenario"]["workload"] = json!({ "kind": "replay", "file": "Cargo.toml" });
    assert_eq!(drawn(&edited.to_string())["charts"], run["charts"]);
}

#[test]
fn no_flag_of_the_command_line_reaches_the_page() {
    let flag = regex::Regex::new("[ (`>]--[a-z]").unwrap();
    let overloaded = "trials = 2\nworkload = { kind = 'poisson', rate = '20/s', duration = '10s' }\n\
        server = { workers = 1, service = '100ms' }\npolicy.mine = { attempts = 3, timeout = '1s' }\nvary.seed = [1, 2]";
    let job =
        "compare = ['openai']\nworkload.calls = 50\nserver.limit.r = { burst = 5, rate = '1/s' }";
    let chain = format!(
        "{job}\nserver.depends_on = 'db'\nserver.policy = 'urllib3'\nservice.db.error_rate = 0.5"
    );
    for (text, policy) in [(overloaded, "mine"), (job, "openai"), (&chain, "urllib3")] {
        for question in [
            json!({ "ask": "describe", "rewrites": [] }),
            json!({ "ask": "advise", "policy": policy }),
            json!({ "ask": "advise", "server": true }),
            json!({ "ask": "describe", "rewrites": [set("policy.unknown.attempts", "2")] }),
        ] {
            let said = last_message(text, question).to_string();
            assert_eq!(
                flag.find(&said).map(|found| &said[found.start()..][..40]),
                None
            );
        }
    }
}

#[test]
fn applied_advice_mends_the_policy() {
    let advice = answer(COMMENTED, json!({ "ask": "advise", "policy": "openai" }));
    let lost = |text: &str| {
        mean(
            &Scenario::from_toml(text).unwrap().run().unwrap().rows()[0],
            "lost",
        )
    };
    assert!(lost(COMMENTED) > 10.0);
    let proposals = advice["proposals"].as_array().unwrap();
    assert!(!proposals.is_empty());
    for proposal in proposals {
        assert_eq!(
            lost(&rewritten(COMMENTED, proposal["rewrites"].clone())),
            0.0,
            "{proposal}"
        );
    }
}

#[test]
fn a_storm_has_the_attempts_of_the_same_trial_in_a_trace() {
    let storm = answer(
        COMMENTED,
        json!({ "ask": "storm", "policies": ["mine", "openai"], "point": 0, "trial": 2 }),
    );
    let calls = storm["plays"][0]["calls"].as_array().unwrap();
    let attempts = calls
        .iter()
        .flat_map(|call| call["attempts"].as_array().unwrap());
    let mut sent: Vec<_> = attempts
        .map(|attempt| attempt["sent"].as_f64().unwrap())
        .collect();
    sent.sort_by(f64::total_cmp);
    assert_eq!(calls.len(), 60);
    assert_eq!(
        sent,
        Sandbox::with(COMMENTED).times_sent("--policy mine --trial 2")
    );
}

#[test]
fn a_scenario_reads_the_files_that_come_with_it_and_no_others() {
    const LOG: &str = "time\n0.1\n0.2\n0.9\n";
    const CONFIG: &str = r#"{"methodConfig": [{"name": [{}], "timeout": "1s"}]}"#;
    let sandbox = Sandbox::new();
    sandbox.write("calls.csv", LOG);
    sandbox.write("grpc.json", CONFIG);
    let [log, config] =
        ["calls.csv", "grpc.json"].map(|name| sandbox.path().join(name).display().to_string());
    let replay = "workload.kind = 'replay'";
    for (text, path, content) in [
        (format!("{replay}\nworkload.file = '{log}'"), &log, LOG),
        (
            format!("{replay}\nset = ['workload.file={log}']"),
            &log,
            LOG,
        ),
        (
            format!("{replay}\nworkload.file = '{log}'\nvary.'workload.file' = ['{log}']"),
            &log,
            LOG,
        ),
        (
            format!("{replay}\nworkload.file = '{log}'\nvariant.a.workload.file = '{log}'"),
            &log,
            LOG,
        ),
        (
            format!("background.b = {{ kind = 'replay', file = '{log}', policy = 'openai' }}"),
            &log,
            LOG,
        ),
        (format!("compare = ['{config}']"), &config, CONFIG),
        (format!("policy.mine.use = '{config}'"), &config, CONFIG),
    ] {
        Scenario::from_toml(&text)
            .and_then(|scenario| scenario.run())
            .unwrap_or_else(|error| panic!("{text}\n{error}"));
        let run = json!({ "ask": "save", "file": "report.html" });
        let refusal = last_message(&text, run.clone())["error"]["message"].to_string();
        assert!(
            refusal.contains("only the files that are dropped on it"),
            "{text}\n{refusal}"
        );
        let with_the_file = json!({ "name": "s", "text": text, "files": { path: BASE64_STANDARD.encode(content) } });
        let shared = messages(with_the_file.clone(), json!({ "ask": "share" }))
            .pop()
            .unwrap()["answer"]
            .take();
        let folder = sandbox.path().to_str().unwrap();
        assert!(!shared.to_string().contains(folder), "{shared}");
        assert_eq!(
            messages(shared, run.clone()).pop().unwrap()["error"],
            Value::Null,
            "{text}"
        );
        assert_eq!(
            messages(with_the_file, run).pop().unwrap()["error"],
            Value::Null,
            "{text}"
        );
    }
}

#[test]
fn a_page_holds_the_files_that_its_scenario_names() {
    let sandbox = Sandbox::with("workload = { kind = 'replay', file = 'calls.csv' }");
    sandbox.write("calls.csv", "time\n0.1\n");
    let playground =
        Playground::opening_on(&Scenario::load(sandbox.path().join("s.toml")).unwrap()).unwrap();
    assert_eq!(playground.files().collect::<Vec<_>>(), ["calls.csv"]);
}

/// What a page opens on, and the text of each of its files.
fn opening_of(scenario: &Scenario) -> (Value, String) {
    let page = Playground::opening_on(scenario)
        .unwrap()
        .page_for_a_server();
    let setup = page
        .split(r#"id="setup" type="application/json">"#)
        .nth(1)
        .unwrap();
    let setup: Value = serde_json::from_str(setup.split("</script>").next().unwrap()).unwrap();
    (setup["opening"].clone(), text_of_files(&setup["opening"]))
}

fn text_of_files(scenario: &Value) -> String {
    let mut text = String::new();
    for file in scenario["files"].as_object().unwrap().values() {
        let bytes = BASE64_STANDARD.decode(file.as_str().unwrap()).unwrap();
        if flate2::read::GzDecoder::new(&bytes[..])
            .read_to_string(&mut text)
            .is_err()
        {
            text += &String::from_utf8(bytes).unwrap();
        }
    }
    text
}

#[test]
fn a_link_has_one_extract_for_joined_configs_and_none_of_their_paths() {
    let files = json!({
        "routes.yaml": BASE64_STANDARD.encode("route: { cluster: a, retry_policy: { retry_on: 5xx } }"),
        "/SECRET/clusters.yaml": BASE64_STANDARD.encode("clusters: [{ name: a, circuit_breakers: { thresholds: [{ max_requests: 2 }] } }]"),
    });
    let text = "trials = 1\nworkload.calls = 10\nserver.latency = '5ms'\npolicy.p.use = 'routes.yaml+/SECRET/clusters.yaml'";
    let scenario = json!({ "name": "s", "text": text, "files": files });
    let mut shared = messages(scenario, json!({ "ask": "share" })).pop().unwrap();
    assert!(!shared.to_string().contains("SECRET"), "{shared}");
    let save = json!({ "ask": "save", "file": "report.html" });
    let saved = messages(shared["answer"].take(), save).pop().unwrap();
    assert!(saved.to_string().contains("8 of 10 calls fail"), "{saved}");
}

/// Five of every ten requests are admitted.
fn log_with_secrets() -> String {
    let line = |i: u32| {
        let status = if i % 10 < 5 { 200 } else { 429 };
        let (time, user, call, method) = (
            f64::from(i) * 0.1 + 0.01,
            i % 3,
            i / 2,
            ["GET", "POST"][i as usize % 2],
        );
        format!(
            "{time:.2},{status},SECRET-{user},SECRET-{call},{},{method},Bearer SECRET\n",
            10 * i
        )
    };
    "time,status,user,call,tokens,method,authorization\n".to_owned()
        + &(0..200).map(line).collect::<String>()
}

#[test]
fn a_page_holds_only_what_the_engine_uses_and_gives_the_same_figures() {
    let sandbox = Sandbox::with(
        "trials = 3
        compare = 'route.yaml'
        workload = { kind = 'replay', file = 'calls.csv', columns.where.method = 'GET' }
        background.writes = { kind = 'replay', file = 'calls.csv', columns.where.method = 'POST', policy = 'openai' }
        background.totals = { kind = 'replay', file = 'totals.csv', columns.count = 'calls', policy = 'openai' }
        server.default_cost.tokens = 0
        server.limit.tokens = { burst = 3000, rate = '2000/s', scope = 'client' }",
    );
    sandbox.write("calls.csv", log_with_secrets());
    sandbox.write("totals.csv", "time,calls,note\n0,30,SECRET\n10,5,SECRET\n");
    sandbox.write(
        "route.yaml",
        "# SECRET\nheaders: [{ key: SECRET }]\nroute: { cluster: SECRET, retry_policy: { retry_on: retriable-4xx } }",
    );
    let (mut opening, files) = opening_of(&Scenario::load(sandbox.path().join("s.toml")).unwrap());
    assert!(
        files.contains("attempts") && !files.contains("SECRET"),
        "{files}"
    );
    let save = json!({ "ask": "save", "file": "summary.csv" });
    let figures = messages(opening.clone(), save.clone()).pop().unwrap();
    assert_eq!(
        figures["answer"]["text"],
        sandbox.ok("run s.toml --format csv"),
        "{figures}"
    );

    let mut with_another_cost = opening.clone();
    with_another_cost["text"] = format!(
        "{}\nserver.default_cost.note = 0\nserver.limit.note = {{ burst = 1, rate = '1/s' }}",
        opening["text"].as_str().unwrap()
    )
    .into();
    let refusal = messages(with_another_cost, save.clone()).pop().unwrap();
    assert!(
        refusal.to_string().contains("without the column `note`"),
        "{refusal}"
    );
    opening["text"] = opening["text"]
        .as_str()
        .unwrap()
        .replace("'GET'", "'PUT'")
        .into();
    let refusal = messages(opening, save).pop().unwrap();
    assert!(
        refusal.to_string().contains("drop the log itself"),
        "{refusal}"
    );
}

#[test]
fn a_shared_log_fits_as_the_log_does() {
    let ask = |scenario: &Value, question: &str| {
        let question = json!({ "ask": question, "file": "log.csv", "columns": [] });
        messages(scenario.clone(), question).pop().unwrap()["answer"].take()
    };
    let dropped = json!({ "name": "log", "text": "", "files": { "log.csv": BASE64_STANDARD.encode(log_with_secrets()) } });
    let shared = ask(&dropped, "share-log");
    assert!(!text_of_files(&shared).contains("SECRET"));
    let fitted = ask(&dropped, "fit");
    assert!(fitted["html"].is_string());
    assert_eq!(ask(&shared, "fit"), fitted);
}

#[test]
fn an_error_gives_its_line_and_key() {
    let error = &last_message(
        &COMMENTED.replace("10/s", "ten"),
        json!({ "ask": "run", "width": 600 }),
    )["error"];
    assert_eq!(
        (&error["line"], &error["key"]),
        (&json!(11), &json!("server.limit.requests.rate"))
    );
}

#[test]
fn what_is_too_large_for_the_page_is_refused() {
    for (text, words) in [
        ("vary.seed = '1..2000'".to_owned(), "rows are too many"),
        ("#".repeat(2 << 20), "limit of 1 MiB"),
    ] {
        let refusal =
            last_message(&text, json!({ "ask": "run", "width": 600 }))["error"]["message"]
                .to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
