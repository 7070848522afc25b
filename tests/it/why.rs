//! What a report blames for lost calls, in systems that are built so that the answer is known.

use retrystorm::Format;

use crate::support::Sandbox;
use crate::support::run;

/// The first paragraph on why, without its label.
fn why(text: &str, settings: &[&str]) -> String {
    let page = run(text, &[&["trials=2"], settings].concat())
        .render(Format::Markdown)
        .unwrap();
    let mut lines = page
        .lines()
        .filter_map(|line| line.strip_prefix("- **Why:** "));
    lines.next().unwrap_or_default().to_owned()
}

#[track_caller]
fn assert_blames(why: &str, parts: &[&str]) {
    for part in parts {
        assert!(why.contains(part), "{why}\nshould say {part:?}");
    }
}

const CHAIN: &str = "
    workload = { kind = 'poisson', rate = '100/s', duration = '60s' }
    server = { name = 'gateway', depends_on = 'api', workers = 200 }
    service.api = { depends_on = 'db', workers = 50, queue.size = 20 }
    service.db = { workers = 4, service = '10ms' }
    policy.p = { attempts = 3, timeout = '2s' }
";

#[test]
fn a_row_that_loses_nothing_needs_no_reason() {
    assert_eq!(why(CHAIN, &[]), "");
}

#[test]
fn the_limit_that_rejects_is_named_with_its_share_of_retries() {
    // The 10 calls that the tokens cover succeed. The other 30 make three attempts each, of which two are retries.
    let text = "
        workload = { calls = 40, cost.tokens = 100 }
        server.limit.requests = { burst = 1000, rate = '1000/s' }
        server.limit.tokens = { unit = 'tokens', burst = 1000, rate = '1/s' }
        policy.p = { attempts = 3, backoff = { kind = 'constant', base = '1s' } }";
    let parts = [
        "the limit `tokens` rejects attempts from the start to 2.0 s",
        "100 attempts, of which 60% are retries",
    ];
    assert_blames(&why(text, &[]), &parts);
}

#[test]
fn retries_of_every_layer_count_at_the_bottom() {
    // Three layers of three attempts make 27, of which one is no retry.
    let found = why(
        CHAIN,
        &["service.db.fault.down={ from = '20s', to = '40s' }"],
    );
    assert_blames(
        &found,
        &[
            "`db` answers with errors from 20.",
            "96% are retries",
            "`db: down` lasts from 20.0 s to 40.0 s",
        ],
    );
}

#[test]
fn the_service_that_is_short_of_workers_is_blamed_and_not_those_that_wait_for_it() {
    // It can serve 40 a second, and gets 100.
    assert_blames(
        &why(CHAIN, &["service.db.service=100ms"]),
        &["`db` is out of workers", "until the traffic stops"],
    );
    assert_blames(
        &why(CHAIN, &["service.api.service=1s"]),
        &["`api` is out of workers"],
    );
    assert_blames(
        &why(CHAIN, &["server.service=1s", "server.workers=20"]),
        &["`gateway` is out of workers"],
    );
}

#[test]
fn a_service_that_never_answers_is_blamed_for_the_timeouts_above_it() {
    let settings = [
        "service.db.fault.hang={ kind = 'drop', from = '20s', to = '30s', share = '20%' }",
        "policy.p.attempts=1",
    ];
    assert_blames(
        &why(CHAIN, &settings),
        &["`db` does not answer in time from 20.", "none is a retry"],
    );
}

#[test]
fn the_client_is_blamed_for_its_own_waiting() {
    let text = "
        workload = { calls = 100, latency_slo = '2s' }
        server.service = '10ms'
        policy.p.pace = { rate = '10/s' }";
    assert_blames(&why(text, &[]), &["the client's own pacer"]);
}

#[test]
fn a_harmless_fault_in_a_dependency_is_not_blamed() {
    let text = "
        trials = 2
        workload = { kind = 'poisson', rate = '20/s', duration = '60s' }
        server = { workers = 2, service = '150ms', depends_on = 'db' }
        service.db = { service = '1ms', fault.mild = { kind = 'slow', factor = 1.1, from = '5s', to = '50s' } }
        policy.once = { attempts = 1, timeout = '1s' }";
    Sandbox::with(text).says("run s.toml", &["the server is out of workers"]);
}

#[test]
fn workers_are_not_blamed_where_the_round_trip_is_longer_than_the_timeout() {
    let text = "
        trials = 2
        workload = { kind = 'poisson', rate = '20/s', duration = '60s' }
        server = { workers = 2, service = '150ms', latency = '600ms' }
        policy.once = { attempts = 1, timeout = '1s' }";
    Sandbox::with(text).says("run s.toml", &["the server does not answer in time"]);
}

/// A few calls time out long before the fault, at a high but steady load.
#[test]
fn rare_failures_before_a_storm_are_not_its_start() {
    let said = Sandbox::new()
        .ok("run polling-fleet --trials 3 --set variant=left-alone --policy every-second");
    let words = Vec::from_iter(said.split_whitespace()).join(" ");
    let (_, after) = words.split_once("out of workers from ").unwrap();
    let start: f64 = after.split(' ').next().unwrap().parse().unwrap();
    assert!((115.0..=150.0).contains(&start), "{said}");
}
