//! The logs that applications write: requests among other messages, and records inside a cell.

use serde_json::{Value, json};

use crate::support::*;

/// Each request's start in milliseconds, and its status. Each takes 40 ms.
const REQUESTS: [(u64, u16); 4] = [(0, 200), (250, 429), (500, 429), (1_500, 200)];
/// 2026-03-02T09:00:00Z, in milliseconds.
const EPOCH: u64 = 1_772_442_000_000;

fn lines(line: impl Fn(u64, u16) -> String) -> String {
    REQUESTS
        .map(|(start, status)| line(start, status))
        .join("\n")
}

/// Such as `09:00:01.540`.
fn clock(ms: u64) -> String {
    format!("09:00:{:02}.{:03}", ms / 1000, ms % 1000)
}

fn with_log(log: &str, columns: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "trials = 1\npolicy.p.attempts = 1\n[workload]\nkind = 'replay'\nfile = 'log'\n[workload.columns]\n{columns}"
    ));
    sandbox.write("log", log);
    sandbox
}

/// Asserts that the log gives the times of `REQUESTS` and no others, and that its two 429s are seen.
#[track_caller]
fn assert_reads(log: &str, columns: &str, layout: &str) {
    let sandbox = with_log(log, columns);
    assert_eq!(sandbox.times_sent(""), [0.0, 0.25, 0.5, 1.5], "{layout}");
    let flags: Vec<String> = (columns.lines())
        .map(|line| {
            format!(
                "--column '{}'",
                line.replacen(" = ", "=", 1).replace('\'', "")
            )
        })
        .collect();
    let result = sandbox.json(&format!("run s.toml --observed log {}", flags.join(" ")));
    let observed = &result["observed"];
    assert_eq!(observed["reading"]["layout"], layout);
    assert_eq!(observed["metrics"]["rejected"], 2.0, "{layout}");
    assert_eq!(observed["reading"]["warnings"], json!([]), "{layout}");
}

#[test]
fn known_layouts_need_no_settings() {
    let python = |ms: u64| format!("2026-03-02 {}", clock(ms + 40).replace('.', ","));
    let iso = |ms: u64| format!("2026-03-02T{}Z", clock(ms));
    let chatter = "2026-03-02 08:59:59,000 - job - INFO - loading\n".repeat(100);
    let logs = [
        (
            "Python's logging, with httpx",
            chatter
                + &lines(|ms, status| {
                    format!(
                        "{} - httpx - INFO - HTTP Request: POST https://a.example/v1 \"HTTP/1.1 {status} OK\"\nTraceback (most recent call last):",
                        python(ms)
                    )
                }),
        ),
        (
            "Python's logging, with urllib3",
            lines(|ms, status| {
                format!(
                    "DEBUG [{}] urllib3.connectionpool: https://a.example:443 \"GET /v1 HTTP/1.1\" {status} 12",
                    python(ms)
                )
            }),
        ),
        (
            "logfmt",
            lines(|ms, status| {
                format!(
                    "level=info ts={} msg=\"said status=500\" status={status} duration=40ms time=0.04\nlevel=warn ts={} msg=slow",
                    iso(ms + 40),
                    iso(ms)
                )
            }),
        ),
        (
            "Heroku's router",
            lines(|ms, status| {
                format!(
                    "{} heroku[router]: at=info method=GET path=\"/\" fwd=\"192.0.2.1\" connect=1ms service=39ms status={status}",
                    iso(ms + 40)
                )
            }),
        ),
        (
            "Gatling",
            "RUN\ta.B\tb\t1772441999700\t \t3.10.5\n".to_owned()
                + &lines(|ms, status| {
                    let result = if status == 200 {
                        "OK\t "
                    } else {
                        "KO\tstatus.find.is(200), but actually found 429"
                    };
                    format!(
                        "REQUEST\t\tList\t{}\t{}\t{result}",
                        EPOCH + ms,
                        EPOCH + ms + 40
                    )
                }),
        ),
        (
            "Traefik",
            lines(|ms, status| {
                json!({ "StartUTC": iso(ms), "time": iso(0), "DownstreamStatus": status, "Duration": 40_000_000, "RequestCount": ms }).to_string()
            }),
        ),
        (
            "CloudWatch's export",
            "@timestamp,@message\n2026-03-02 08:59:00.000,START RequestId: 1\n".to_owned()
                + &lines(|ms, status| {
                    format!(
                        "2026-03-02 {},\"{{\"\"status\"\":{status},\"\"latency_ms\"\":40}}\"",
                        clock(ms + 40)
                    )
                }),
        ),
        (
            "Azure's export",
            "\u{feff}\"TimeGenerated [UTC]\",\"Log_s\"\n".to_owned()
                + &lines(|ms, status| {
                    format!(
                        "\"3/2/2026, {} AM\",\"LOG [HTTP] {{\"\"status\"\":{status}}}\"",
                        &clock(ms)[1..]
                    )
                }),
        ),
    ];
    for (layout, log) in logs {
        assert_reads(&log, "", layout);
    }
}

#[test]
fn a_pattern_reads_any_line_or_any_cell() {
    let message = |status: u16| format!("upstream said {status} after 0.04s");
    let text = lines(|ms, status| format!("<{}> {}\nunrelated", EPOCH + ms + 40, message(status)));
    let pattern = r"pattern = '<(?<time>\d+)> .* said (?<status>\d+) after (?<elapsed>\S+)'";
    assert_reads(
        &text,
        &format!("{pattern}\nstamp = 'end'"),
        "lines that match `pattern`",
    );
    let in_a_cell = "pattern = 'said (?<status>\\d+)'\npattern_in = 'note'";
    let csv = lines(|ms, status| format!("{},{}\n1,unrelated", EPOCH + ms, message(status)));
    assert_reads(&format!("time,note\n{csv}"), in_a_cell, "CSV");
    let json =
        lines(|ms, status| json!({ "time": EPOCH + ms, "note": message(status) }).to_string());
    assert_reads(&json, in_a_cell, "JSON");
}

#[test]
fn a_dotted_name_reaches_into_a_cell_of_json() {
    let inner = |status: u16| json!({ "http": { "code": status } }).to_string();
    let json =
        lines(|ms, status| json!({ "time": EPOCH + ms, "log": inner(status) + "\n" }).to_string());
    assert_reads(&json, "status = 'log.http.code'", "JSON");
    let text = lines(|ms, status| format!("{} stdout {}", EPOCH + ms, inner(status)));
    let columns = "pattern = '(?<time>\\d+) stdout (?<log>.*)'\nstatus = 'log.http.code'";
    assert_reads(&text, columns, "lines that match `pattern`");
}

#[test]
fn a_table_stays_a_table_whatever_its_cells_and_its_names_suggest() {
    let iso = |ms: u64| format!("2026-03-02T{}Z", clock(ms));
    let rows = lines(|ms, status| {
        format!(
            "{}\t{status}\tHTTP Request: GET http://a/ \"HTTP/1.1 200 OK\"",
            iso(ms)
        )
    });
    assert_reads(&format!("time\tstatus\tnote\n{rows}"), "", "CSV");
    let rows = lines(|ms, status| format!("{},{status}", iso(ms)));
    assert_reads(
        &format!("TimeGenerated [UTC],status\n{rows}"),
        "",
        "Azure's export",
    );
    let rows = lines(|ms, status| format!("{};0,04;said {status}", iso(ms)));
    let columns = "pattern = 'said (?<status>...)'\npattern_in = 'note'";
    assert_reads(&format!("time;duration_s;note\n{rows}"), columns, "CSV");
}

#[test]
fn a_pattern_that_cannot_work_is_refused_by_its_cause() {
    for (columns, cause) in [
        ("pattern = '(?<time>'", "not a valid regular expression"),
        ("pattern = 'a(b)'", "no named group"),
        ("pattern = '(?<time>x)'", "matches none of its 2 lines"),
        ("pattern = '(?<when>1)'", "no column of times among when"),
        ("pattern_in = 'note'", "needs a `pattern`"),
        ("pattern = '(?<a>1)'\npattern_in = 'nope'", "nope"),
        ("pattern = '(?<time>1)'\nlog_format = '$time'", "not both"),
    ] {
        with_log("time,note\n1,a", columns).refuses("run s.toml", &[cause]);
    }
}

#[test]
fn times_with_no_date_are_read_unless_they_pass_midnight() {
    let columns = "pattern = '(?<time>.*)'\ntime_format = '%H:%M:%S,%3f'";
    assert_eq!(
        with_log("09:00:00,250\n09:00:01,500", columns).times_sent(""),
        [0.0, 1.25]
    );
    with_log("23:59:59,000\n00:00:01,000", columns).refuses("run s.toml", &["line 2", "midnight"]);
}

#[test]
fn artillerys_report_gives_the_calls_of_each_period() {
    let period = |index: u64, calls: u32| json!({ "period": (EPOCH + index * 10_000).to_string(), "counters": { "http.requests": calls } });
    let report = json!({ "aggregate": { "counters": { "http.requests": 9 } }, "intermediate": [period(0, 2), period(1, 7)] });
    let sent = with_log(&format!("{report:#}"), "").times_sent("");
    assert_eq!(sent.len(), 9);
    assert!(sent[8] > 5.0 && sent[8] < 20.0, "{sent:?}");
}

fn spans(service: &str, attributes: &[(&str, Value)]) -> Value {
    let span = |(index, (key, value)): (u64, &(&str, Value))| {
        let start = (EPOCH + index * 100) * 1_000_000;
        json!({ "kind": 3, "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 1).to_string(), "attributes": [{ "key": key, "value": value }] })
    };
    json!({
        "resource": { "attributes": [{ "key": "service.name", "value": { "stringValue": service } }] },
        "scopeSpans": [{ "spans": (0..).zip(attributes).map(span).collect::<Vec<_>>() }],
    })
}

#[test]
fn only_one_services_requests_are_attempts() {
    let code = |key: &'static str, code: u32| (key, json!({ "intValue": code }));
    let cart = spans(
        "cart",
        &[
            code("http.response.status_code", 200),
            ("db.system", json!({ "stringValue": "redis" })),
            code("rpc.grpc.status_code", 0),
            code("rpc.grpc.status_code", 8),
        ],
    );
    let log =
        json!({ "resourceSpans": [cart, spans("pay", &[code("http.response.status_code", 200)])] })
            .to_string();
    with_log(&log, "").refuses(
        "run s.toml",
        &["\"cart\" and \"pay\"", "resource.attributes.service.name"],
    );
    let sandbox = with_log(&log, "where.'resource.attributes.service.name' = 'cart'");
    assert_eq!(sandbox.times_sent(""), [0.0, 0.2, 0.3]);
    sandbox.write("cart", json!({ "resourceSpans": [cart] }).to_string());
    let metrics = &sandbox.json("run s.toml --observed cart")["observed"]["metrics"];
    assert_eq!([&metrics["attempts"], &metrics["rejected"]], [3.0, 1.0]);
}

#[test]
fn a_proxys_lines_that_are_no_requests_are_skipped() {
    let envoy = |second: u32, request: &str| {
        format!(
            "[2026-03-02T09:00:0{second}.000Z] \"{request} - 1 2 3 4 \"-\" \"-\" \"-\" \"-\" \"-\"\n"
        )
    };
    let log = [
        envoy(0, "GET / HTTP/1.1\" 200"),
        envoy(1, "- - -\" 0"),
        envoy(2, "GET / HTTP/1.1\" 0"),
    ];
    assert_eq!(with_log(&log.concat(), "").times_sent(""), [0.0, 2.0]);
    let caddy = |ts: f64, msg: &str, duration: Value| {
        json!({ "ts": 1_772_442_000.0 + ts, "msg": msg, "request": { "method": "GET" }, "duration": duration, "status": 200 }).to_string() + "\n"
    };
    let served = "handled request";
    let log = [
        caddy(0.5, served, "500ms".into()),
        caddy(1.5, "NOP", "1ms".into()),
        caddy(3.5, served, "1.5s".into()),
    ];
    assert_eq!(with_log(&log.concat(), "").times_sent(""), [0.0, 2.0]);
    with_log(&caddy(0.5, served, 45_000_000.into()), "").refuses("run s.toml", &["elapsed_unit"]);
}
