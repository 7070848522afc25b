//! The rules for real code, with no binding in between.

use retrystorm::{CodeTrial, Happening, Metric, Overrides, RaisedError, Scenario};

/// One request for each of two keys, and no more for an hour.
const TWO_KEYS: &str = "trials = 1
workload = { clients = 4, keys = 2 }
server.limit.each = { scope = 'key', burst = 1, rate = '1/h' }
service.spare = {}";

fn begin() -> (Scenario, CodeTrial) {
    let mut scenario = Scenario::from_toml(TWO_KEYS).unwrap();
    let mut overrides = Overrides::default();
    overrides.policies = Some(Vec::new());
    overrides.driven = vec!["code".into()];
    overrides.apply(&mut scenario).unwrap();
    let trial = scenario.drive("code", &Default::default(), 0).unwrap();
    (scenario, CodeTrial::new(trial))
}

/// Each call sends one request with these `credentials`, and then ends as `ending` says for its status.
/// Returns the calls that are lost, and the warnings.
fn run(
    credentials: &str,
    ending: impl Fn(u16) -> Option<RaisedError>,
) -> (f64, Vec<(String, u64)>) {
    let (mut scenario, mut trial) = begin();
    let mut calls = std::collections::HashMap::new();
    while !trial.is_over() {
        for happening in trial.advance(None).unwrap() {
            match happening {
                Happening::Start(call) => {
                    let ticket = trial.send(call.number, 0, "GET", "/", credentials, b"");
                    calls.insert(ticket.unwrap(), call.number);
                }
                Happening::Answer(ticket, answer) => {
                    trial
                        .end_call(calls[&ticket], ending(answer.status).as_ref())
                        .unwrap();
                }
            }
        }
    }
    scenario.attach_scripts("code", &Default::default(), vec![trial.script()]);
    let results = scenario.run().unwrap();
    (
        results.rows()[0].get(Metric::Lost).unwrap().mean,
        trial.warnings(),
    )
}

fn error(is_likely_a_bug: bool) -> RaisedError {
    RaisedError {
        name: "Oops".into(),
        location: "job.js:3".into(),
        is_likely_a_bug,
    }
}

#[test]
fn a_request_uses_the_key_that_it_names_or_else_its_clients_own() {
    let gives_up = |status| (status != 200).then(|| error(false));
    assert_eq!(run("Bearer unknown", gives_up), (2.0, vec![]));
    let one_key = format!("Bearer {} application/json", CodeTrial::api_key(1));
    assert_eq!(run(&one_key, gives_up), (3.0, vec![]));
}

#[test]
fn a_call_succeeds_only_if_it_returns_after_a_success() {
    let counts = |(lost, warnings): (f64, Vec<(String, u64)>)| {
        (lost, warnings.iter().map(|(_, calls)| calls).sum::<u64>())
    };
    // Two of the four requests succeed.
    assert_eq!(counts(run("", |_| None)), (2.0, 2));
    assert_eq!(counts(run("", |_| Some(error(false)))), (4.0, 2));
    assert_eq!(counts(run("", |_| Some(error(true)))), (4.0, 4));
}

#[test]
fn code_reaches_only_the_providers() {
    let (_, trial) = begin();
    let urls = trial.urls();
    assert_eq!(urls.len(), 2);
    for (place, (_, url)) in urls.iter().enumerate() {
        let address = url.strip_prefix("http://").unwrap();
        let (host, _) = address.split_once(':').unwrap();
        assert_eq!(trial.provider_at(address), Some(place));
        assert_eq!(trial.provider_at(host), Some(place));
        assert_eq!(trial.provider_at(&format!("{host}:80")), None);
    }
    for other in [
        "127.0.0.1:9",
        "127.84.0.0",
        "127.84.0.3",
        "127.84.0.01",
        "example.invalid",
    ] {
        assert_eq!(trial.provider_at(other), None);
    }
}
