//! Feeds each parser through the public API. Any input may be refused, but none may panic or hang.
//!
//! An input's first line names the parser, and the rest is its text. `seeds/` has an example of each.
#![no_main]

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use libfuzzer_sys::fuzz_target;
use retrystorm::{Error, ObservedLog, Playground, Runner, Scenario};
use serde_json::{Value, json};

const SMALL: &str = "
trials = 1
horizon = '10s'
max_trial_attempts = 50
workload.calls = 3
server.limit.requests = { burst = 1, rate = '1/s' }
policy.mine = { attempts = 4, backoff.base = '1s' }";

fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    if let (Some(parser), Some(bytes)) = (parts.next(), parts.next())
        && let Err(error) = feed(parser, bytes)
    {
        assert!(!error.to_string().is_empty());
    }
});

fn feed(parser: &[u8], bytes: &[u8]) -> Result<(), Error> {
    let text = String::from_utf8_lossy(bytes);
    let (key, value) = text.split_once('=').unwrap_or((&text, ""));
    let mut scenario = Scenario::from_toml(SMALL)?;
    match parser {
        b"set" => scenario.set(key, value)?.study().map(drop),
        // Checking every point of a long sweep would take most of the time.
        b"vary" => scenario.vary(key, value).map(drop),
        b"limit" => scenario.state_limits(&[text])?.study().map(drop),
        b"require" => scenario.require(&text).run().map(drop),
        b"formula" => {
            let backoff = format!("{{ kind = 'formula', wait = {text:?} }}");
            scenario
                .set("policy.mine.backoff", &backoff)?
                .run()
                .map(drop)
        }
        b"observed" => ObservedLog::from_bytes("log", bytes, &[]).map(drop),
        b"replay" => {
            scenario.attach_log("log", bytes);
            scenario
                .set("workload", "{ kind = 'replay', file = 'log' }")?
                .study()
                .map(drop)
        }
        b"config" => {
            scenario.attach_log("config.yaml", bytes);
            scenario.compare(["config.yaml"])?.study().map(drop)
        }
        // A regular expression, and then the log.
        b"pattern" => {
            let (pattern, log) = text.split_once('\n').unwrap_or((&text, ""));
            ObservedLog::from_bytes("log", log.as_bytes(), &[("pattern", pattern)]).map(drop)
        }
        b"traces" => {
            let files = json!({ "traces.json": BASE64_STANDARD.encode(bytes) });
            ask(
                json!({ "name": "s", "text": "", "files": files }),
                json!({ "ask": "import" }),
            )
        }
        b"rewrite" => {
            let rewrites = json!([{ "rewrite": "add-policy", "name": "paced" }, { "rewrite": "add-service", "to": "server" }]);
            ask(
                json!({ "name": "s", "text": text }),
                json!({ "ask": "describe", "rewrites": rewrites }),
            )
        }
        _ => Ok(()),
    }
}

fn ask(scenario: Value, question: Value) -> Result<(), Error> {
    let request = json!({ "scenario": scenario, "question": question });
    Playground::answer(request.to_string().as_bytes(), Runner::new(), drop);
    Ok(())
}
