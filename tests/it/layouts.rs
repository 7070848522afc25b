//! Logs as real systems write them, and layouts that a user describes.

use std::io::Write;

use crate::support::*;

const REPLAY: &str = "workload = { kind = 'replay', file = 'log' }\npolicy.p.attempts = 1\n";

fn with_log(log: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::with(REPLAY);
    sandbox.write("log", log);
    sandbox
}

/// Three requests: client, start, duration in ms, and status. The second ends first, and shares the first's host.
const REQUESTS: [(&str, f64, u32, u16); 3] = [
    ("10.0.0.1:4001", 0.0, 900, 200),
    ("10.0.0.1:4002", 0.25, 100, 429),
    ("10.0.0.2:4003", 1.5, 500, 200),
];
/// 2026-12-25T17:20:10Z.
const EPOCH: f64 = 1_798_219_210.0;

struct Request {
    client: &'static str,
    host: &'static str,
    start: f64,
    end: f64,
    ms: u32,
    status: u16,
}

fn iso(seconds: f64) -> String {
    format!("2026-12-25T17:20:{:06.3}Z", 10.0 + seconds)
}

fn each(separator: &str, line: impl Fn(Request) -> String) -> String {
    let request = |(client, start, ms, status): (&'static str, f64, u32, u16)| Request {
        client,
        host: &client[..8],
        start,
        end: start + f64::from(ms) / 1e3,
        ms,
        status,
    };
    REQUESTS.map(request).map(line).join(separator)
}

/// Each layout's name, its text, and whether it names clients.
fn known_layouts() -> Vec<(&'static str, String, bool)> {
    let nanos =
        |seconds: f64| EPOCH as u64 * 1_000_000_000 + (seconds * 1e3).round() as u64 * 1_000_000;
    let har = each(",", |r| {
        format!(
            r#"{{"startedDateTime":"{}","time":{},"response":{{"status":{},"headers":[]}}}}"#,
            iso(r.start),
            r.ms,
            r.status
        )
    });
    let spans = each(",", |r| {
        format!(
            r#"{{"kind":2,"startTimeUnixNano":"{}","endTimeUnixNano":"{}","attributes":[{{"key":"client.address","value":{{"stringValue":"{}"}}}},{{"key":"http.response.status_code","value":{{"intValue":"{}"}}}}]}},{{"kind":1,"startTimeUnixNano":"{0}","endTimeUnixNano":"{1}"}}"#,
            nanos(r.start),
            nanos(r.end),
            r.host,
            r.status
        )
    });
    let haproxy = |r: Request| {
        format!(
            r#"{} [25/Dec/2026:17:20:{:06.3}] in out/a 0/0/1/2/{} {} 120 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1""#,
            r.client,
            10.0 + r.start,
            r.ms,
            r.status
        )
    };
    let k6 = |metric: &str, r: &Request| {
        format!(
            r#"{{"metric":"{metric}","type":"Point","data":{{"time":"{}","value":{},"tags":{{"status":"{}"}}}}}}"#,
            iso(r.end),
            r.ms,
            r.status
        )
    };
    vec![
        (
            "AWS load balancer",
            each("\n", |r| {
                format!(
                    r#"https {} app/shop/1 {} 10.1.0.1:80 0.000 0.1 0.000 {} 200 34 366 "GET https://shop.test:443/ HTTP/1.1" "curl" - - arn "Root=1" "-" "-" 0 {} "forward" "-" "-""#,
                    iso(r.end),
                    r.client,
                    r.status,
                    iso(r.start)
                )
            }),
            true,
        ),
        (
            "Envoy",
            each("\n", |r| {
                format!(
                    r#"[{}] "GET / HTTP/1.1" {} - 0 12 {} 3 "{}" "curl" "id" "shop" "10.1.0.1:80""#,
                    iso(r.start),
                    r.status,
                    r.ms,
                    r.host
                )
            }),
            true,
        ),
        (
            "Istio",
            each("\n", |r| {
                format!(
                    r#"[{}] "GET / HTTP/1.1" {} - via_upstream - "-" 0 12 {} 3 "-" "curl" "id" "shop" "10.1.0.1:80" inbound|80|| 127.0.0.6:1 10.1.0.1:80 {} - default"#,
                    iso(r.start),
                    r.status,
                    r.ms,
                    r.client
                )
            }),
            true,
        ),
        (
            "Envoy or Istio",
            each("\n", |r| {
                format!(
                    r#"{{"start_time":"{}","response_code":{},"duration":{},"downstream_remote_address":"{}"}}"#,
                    iso(r.start),
                    r.status,
                    r.ms,
                    r.client
                )
            }),
            true,
        ),
        ("HAProxy", each("\n", haproxy), true),
        (
            "syslog",
            each("\n", |r| {
                format!("Dec 25 17:20:12 lb haproxy[7]: {}", haproxy(r))
            }),
            true,
        ),
        (
            "Caddy",
            each("\n", |r| {
                format!(
                    r#"{{"ts":{},"msg":"handled request","request":{{"remote_ip":"{}","method":"GET"}},"duration":{},"status":{}}}"#,
                    EPOCH + r.end,
                    r.host,
                    f64::from(r.ms) / 1e3,
                    r.status
                )
            }),
            true,
        ),
        (
            "Cloudflare",
            each("\n", |r| {
                format!(
                    r#"{{"ClientIP":"{}","EdgeStartTimestamp":{},"EdgeEndTimestamp":{},"EdgeResponseStatus":{}}}"#,
                    r.host,
                    nanos(r.start),
                    nanos(r.end),
                    r.status
                )
            }),
            true,
        ),
        (
            "k6",
            each("\n", |r| {
                format!("{}\n{}", k6("http_reqs", &r), k6("http_req_duration", &r))
            }),
            false,
        ),
        (
            "JMeter",
            "timeStamp,elapsed,label,responseCode,threadName\n".to_owned()
                + &each("\n", |r| {
                    format!(
                        "{},{},home,{},users {}",
                        nanos(r.start) / 1_000_000,
                        r.ms,
                        r.status,
                        r.host
                    )
                }),
            true,
        ),
        (
            "HAR",
            format!(r#"{{"log":{{"version":"1.2","entries":[{har}]}}}}"#),
            false,
        ),
        (
            "OpenTelemetry",
            format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}"#),
            true,
        ),
    ]
}

#[test]
fn known_layouts_give_the_same_requests_with_no_settings() {
    for (name, log, has_clients) in known_layouts() {
        let sandbox = with_log(&log);
        assert_eq!(sandbox.times_sent(""), [0.0, 0.25, 1.5], "{name}");
        let observed = &sandbox.json("run s.toml --trials 2 --observed log")["observed"];
        assert!(
            observed["reading"]["layout"]
                .as_str()
                .unwrap()
                .contains(name),
            "{name}: {observed}"
        );
        assert_eq!(
            observed["reading"]["clients"].as_u64(),
            has_clients.then_some(2),
            "{name}"
        );
        assert_eq!(
            [
                &observed["metrics"]["rejected"],
                &observed["metrics"]["completion_s"]
            ],
            [1.0, 2.0],
            "{name}"
        );
    }
}

#[test]
fn layouts_in_whole_seconds_give_their_calls_and_clients() {
    let cloudfront = "#Version: 1.0\n#Fields: date time x-edge-location c-ip sc-status time-taken\n"
        .to_owned() + &each("\n", |r| {
        format!(
            "2026-12-25\t17:20:{:02}\tLHR3\t{}\t{}\t0.002",
            10 + r.end as u32,
            r.host,
            r.status
        )
    });
    let apache = each("\n", |r| {
        format!(
            r#"shop.test:443 {} - - [25/Dec/2026:17:20:{:02} +0000] "GET / HTTP/1.1" {} 5 "-" "ends in \\""#,
            r.host,
            10 + r.start as u32,
            r.status
        )
    });
    for (name, log) in [("CloudFront", cloudfront), ("virtual hosts", apache)] {
        with_log(log).says("run s.toml --trials 2", &[name, "3 calls from 2 clients"]);
    }
    let k6 = "metric_name,timestamp,metric_value,status\n".to_owned()
        + &each("\n", |r| {
            format!(
                "http_reqs,{0},1,200\nhttp_req_duration,{0},{1},200\nvus,{0},1,",
                EPOCH + r.end.floor(),
                r.ms
            )
        });
    with_log(k6).says(
        "run s.toml --trials 2",
        &["k6", "3 records kept, 6 skipped"],
    );
}

#[test]
fn any_other_layout_can_be_described() {
    for (log, columns) in [
        (
            "day,clock\n01/02/2026,23:59:59.0\n01/02/2026,23:59:59.25\n02/02/2026,00:00:00.5\n",
            "{ time = 'day + clock', time_format = '%d/%m/%Y %H:%M:%S%.f' }",
        ),
        (
            "t,path\n0,/api/a\n0.1,/health\n0.25,/api/b\n1.5,/api/a\n",
            "{ where = { path = '/api*' } }",
        ),
        (
            "done,took\n0.9,9\n0.35,1\n2.0,5\n",
            "{ time = 'done', stamp = 'end', elapsed = 'took', elapsed_unit = '100ms' }",
        ),
        (
            r#"{"page":{"items":[{"t":0},{"t":0.25},{"t":1.5}]}}"#,
            "{ records = 'page.items' }",
        ),
    ] {
        assert_eq!(
            with_log(log).times_sent(&format!("--set \"workload.columns={columns}\"")),
            [0.0, 0.25, 1.5],
            "{log}"
        );
    }
}

#[test]
fn a_log_may_be_packed_with_gzip() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(b"time\n0\n0.25\n1.5\n").unwrap();
    assert_eq!(
        with_log(packer.finish().unwrap()).times_sent(""),
        [0.0, 0.25, 1.5]
    );
}

#[test]
fn totals_are_refused_until_they_are_described() {
    for (column, values, setting, calls) in [
        ("count", [30, 0, 50], "count", 80),
        ("requests_per_second", [3, 0, 5], "rate", 80),
        ("total_requests", [100, 130, 180], "total", 80),
    ] {
        let rows: String = (0..)
            .step_by(10)
            .zip(values)
            .map(|(time, value): (u32, u32)| format!("{},{value}\n", EPOCH as u32 + time))
            .collect();
        let sandbox = with_log(format!("time,{column}\n{rows}"));
        sandbox.refuses("run s.toml", &[column, setting]);
        assert_eq!(
            sandbox
                .times_sent(&format!("--set workload.columns.{setting}={column}"))
                .len(),
            calls,
            "{column}"
        );
    }
}

#[test]
fn token_columns_are_added_and_their_total_is_reported() {
    let sandbox = with_log(
        "time_s,prompt_tokens,completion_tokens\n0,9000,1000\n0.1,9000,1000\n0.2,9000,1000\n0.3,9000,1000\n",
    );
    let flags = "--set \"server={ default_cost = { tokens = 1 }, limit = { t = { unit = 'tokens', burst = 30000, rate = '30k/min' } } }\"";
    assert_eq!(
        sandbox.json(&format!("run s.toml {flags}"))["rows"][0]["metrics"]["rejected"]["mean"],
        1.0
    );
    sandbox.says(&format!("run s.toml {flags}"), &["prompt_tokens", "40000"]);
}

#[test]
fn guesses_and_ignored_settings_are_named() {
    with_log("time,client\n0,a\n5000,b\n12000,a\n").says(
        "run s.toml --trials 2 --clients 9",
        &["time_unit", "clients"],
    );
    with_log("time\n46381.7222\n46381.7223\n46381.7231\n").refuses("run s.toml", &["time_unit"]);
    with_log("time\nFri Dec 25 17:20:09 2026\nSun Dec 27 17:20:09 2026\n")
        .refuses("run s.toml --set horizon=1d", &["horizon", "48.0 h"]);
}

#[test]
fn a_proxys_messages_are_skipped_but_a_broken_record_is_not() {
    let record = r#"{"start_time":"2026-12-25T17:20:10.5Z","response_code":200,"duration":4e2}"#;
    with_log(format!("{record}\ninfo: draining\n{record}\n"))
        .says("run s.toml --trials 2", &["2 records kept, 1 skipped"]);
    with_log(format!("{record}\n{record},\n{record}\n")).refuses("run s.toml", &["line 2"]);
}
