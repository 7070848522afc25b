//! What a server says, and what a client makes of it.

use retrystorm::Code;

use crate::support::codes;
use crate::support::*;

/// The second call is rejected at time 0, and could pass 2.5 s later.
const TWO_CALLS: &str = "workload.calls = 2\nserver.limit.r = { burst = 1, rate = '4/10s' }
    policy.p = { attempts = 2, backoff.base = '7s', hint = {} }\n";

fn first_rejection(flags: &str) -> (String, Option<f64>) {
    let events = Sandbox::with(TWO_CALLS).trace(flags);
    let rejection = events
        .iter()
        .find(|event| event["answer"] == "429")
        .unwrap();
    (
        rejection["hints"].as_str().unwrap().into(),
        rejection["wait_s"].as_f64(),
    )
}

#[test]
fn each_form_carries_its_rounding() {
    for (setting, wire, wait) in [
        ("retry_after=seconds", "retry-after: 3", 3.0),
        ("retry_after.round=down", "retry-after: 2", 2.0),
        ("retry_after=milliseconds", "retry-after-ms: 2500", 2.5),
        (
            "retry_after=date",
            "retry-after: Thu, 01 Jan 2026 00:00:03 GMT",
            3.0,
        ),
        ("retry_after=body", "body retry_after: 2.5", 2.5),
        ("retry_after=40s", "retry-after: 40", 40.0),
        ("retry_after=none", "", 7.0),
    ] {
        assert_eq!(
            first_rejection(&format!("--set server.{setting}")),
            (wire.into(), Some(wait))
        );
    }
}

#[test]
fn a_reset_is_read_in_each_dialect() {
    for (setting, wire, wait) in [
        ("reset=seconds", "x-ratelimit-reset: 3", 3.0),
        ("reset=unix", "x-ratelimit-reset: 1767225603", 3.0),
        ("reset=duration", "x-ratelimit-reset: 2.5s", 2.5),
        (
            "reset=rfc3339",
            "x-ratelimit-reset: 2026-01-01T00:00:03Z",
            3.0,
        ),
        (
            "dialect=ietf",
            "ratelimit-policy: \"r\";q=1;w=3; ratelimit: \"r\";r=0;t=3",
            3.0,
        ),
    ] {
        let (hints, waited) = first_rejection(&format!(
            "--set server.retry_after=none --set server.advertise.{setting}"
        ));
        assert!(
            hints.ends_with(wire) && waited == Some(wait),
            "{setting}: {hints}, {waited:?}"
        );
    }
}

#[test]
fn client_settings_and_bugs() {
    let reset =
        |form: &str| format!("--set server.retry_after=none --set server.advertise.reset={form}");
    for (server, hint, wait) in [
        (
            "--set server.retry_after=date".to_owned(),
            "cannot_parse='date', unreadable='retry-now'",
            Some(0.0),
        ),
        (
            "--set server.retry_after=date".to_owned(),
            "cannot_parse='date'",
            Some(7.0),
        ),
        (
            "--set server.retry_after=date".to_owned(),
            "skew='-10s'",
            Some(13.0),
        ),
        (reset("unix"), "reset_as='seconds'", Some(1_767_225_603.0)),
        (reset("seconds"), "reset_as='unix'", Some(0.0)),
        (String::new(), "max='2s'", None),
        (String::new(), "max='2s', over_max='clamp'", Some(2.0)),
        (String::new(), "max='2s', over_max='backoff'", Some(7.0)),
        (String::new(), "min='5s'", Some(5.0)),
        (String::new(), "combine='add'", Some(10.0)),
        (String::new(), "combine='max'", Some(7.0)),
        (String::new(), "max_over_backoff='2s'", Some(3.0)),
        (
            "--set server.retry_after=40s".to_owned(),
            "max_over_backoff='2s'",
            Some(7.0 + 2.0),
        ),
        (String::new(), "from='body', min_without='1m'", Some(60.0)),
    ] {
        assert_eq!(
            first_rejection(&format!("{server} --set \"policy.p.hint={{{hint}}}\"")).1,
            wait,
            "{hint}"
        );
    }
}

#[test]
fn the_wait_covers_every_limit_and_comes_late_by_the_latency() {
    let slower = [
        "server.limit.w={ kind = 'sliding-log', limit = 1, window = '6s' }",
        "server.latency=1s",
    ];
    // Rejected at 1 s, heard at 2 s, sent again at 8 s, answered at 10 s.
    assert_eq!(
        means(TWO_CALLS, &slower, ["rejected", "completion_s"]),
        [1.0, 10.0]
    );
}

#[test]
fn a_wait_that_ends_before_the_window_draws_a_warning() {
    let window = "server.limit.r={ kind = 'fixed-window', limit = 1, window = '6s' }";
    assert!(run(TWO_CALLS, &[window]).warnings().is_empty());
    assert_eq!(
        codes(&run(TWO_CALLS, &[window, "server.retry_after=1s"])),
        [Code::EarlyRetryAfter]
    );
}
