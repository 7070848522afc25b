//! Replayed and observed logs.

use crate::support::*;

const REPLAY: &str = "workload = { kind = 'replay', file = 'log' }\npolicy.p.attempts = 1\n";

fn starts(log: &[u8], flags: &str) -> Vec<f64> {
    let sandbox = Sandbox::with(REPLAY);
    sandbox.write("log", log);
    sandbox
        .trace(flags)
        .iter()
        .filter(|event| event["event"] == "call")
        .map(|event| event["start_s"].as_f64().unwrap())
        .collect()
}

#[test]
fn every_format_gives_the_same_starts() {
    for log in [
        "time\n0\n0.25\n1.5\n",
        "\u{feff}Requests on Friday;\r\n;\r\nClient;TIME\r\na;1798219210,5\r\n;\r\nb;1798219209\r\na;1798219209,25\r\n",
        "start_time,request_time\n0.0,5e-05\n0.25,9\n1.5,0\n",
        "id\ttimestamp\n1\t1798219209000\n2\t1798219209250\n3\t1798219210500",
        "{\"ts\":\"2026-12-25T17:20:09Z\"}\n\n{\"ts\":\"2026-12-25T18:20:09.25+01:00\"}\n{\"ts\":\"2026-12-25 17:20:10.5\"}\n",
        "1798219209.250 0.000 200 GET /\n1798219209.400 0.400 200 GET /\n1798219210.500 0.000 429 GET /\n",
    ] {
        assert_eq!(starts(log.as_bytes(), ""), [0.0, 0.25, 1.5], "{log}");
    }
}

#[test]
fn whole_seconds_are_spread_and_retries_are_not_new_calls() {
    let line = |second: u32, call: u32| {
        format!(
            "::1 - - [25/Dec/2026:17:20:{second:02} +0000] \"GET /?id={call} HTTP/1.1\" 200 5 \"-\" \"a \\\"b\\\"\"\n"
        )
    };
    let log: String = (0..200)
        .map(|call| line(0, call))
        .chain((0..50).map(|call| line(7, call)))
        .collect();
    let calls = starts(log.as_bytes(), "--set workload.columns.call=id");
    assert!(calls.len() == 200 && calls[0] < 0.05 && (0.95..1.0).contains(&calls[199]));
    assert_eq!(starts(log.as_bytes(), "").len(), 250);
}

#[test]
fn clients_and_costs_come_from_their_columns() {
    let sandbox = Sandbox::with(&format!(
        "{REPLAY}server.limit.t = {{ kind = 'quota', unit = 'tokens', limit = 10, scope = 'client' }}"
    ));
    sandbox.write(
        "log",
        "time,client,tokens\n0.1,a,6\n0.2,b,9\n0.3,a,5\n0.4,a,4\n",
    );
    let result = sandbox.json("run s.toml");
    assert_eq!(result["rows"][0]["metrics"]["rejected"]["mean"], 1.0);
    assert_eq!(result["diagnostics"][0]["code"], "no-call-ids");
}

#[test]
fn an_ambiguous_log_is_refused_by_its_line() {
    for (log, words) in [
        (
            "time\n1.5\n01/02/2026 10:00\n",
            &["line 3", "01/02/2026"][..],
        ),
        ("time\n1.79822E+09\n", &["line 2", "plain digits"]),
        ("time,client\n1,5,a\n", &["line 2", "3 fields"]),
        ("time,note\n1.5,\"a\n2.5,b\n", &["never closed"]),
        (
            "time,client\r\n1.5,a\r\n\r\n2.5\r\n",
            &["line 4", "1 fields"],
        ),
        ("time\n1.5\n#DIV/0!", &["line 3"]),
        ("time_ms;client\n1.500;a\n", &["line 2"]),
        ("time\r1.5\r2.5\r", &["CR alone"]),
        ("when,who\n1,a\n", &["name the column"]),
        ("time,Time\n1,2\n", &["two columns"]),
    ] {
        let sandbox = Sandbox::with(REPLAY);
        sandbox.write("log", log);
        sandbox.refuses("run s.toml", words);
    }
}

#[test]
fn an_observed_log_is_set_against_the_spread() {
    // A paced herd: 20 at once, and then one every 100 ms.
    let log: String = (0..100)
        .map(|call| format!("{:.1},{call},200\n", f64::from((call - 19).max(0)) / 10.0))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("time,call,status\n{log}"));
    let text = sandbox.ok("run --policy paced,no-jitter --observed log.csv --out o");
    assert!(
        text.contains("within the spread of the trials of paced")
            && text.contains("outside the spread of the trials of no-jitter")
    );
    assert!(sandbox.read("o/completed.svg").contains("observed"));
}
