//! A log is read right, or refused with the cause. It is never misread in silence.

use serde_json::Value;

use crate::support::Sandbox;

fn with_log(log: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log", log);
    sandbox
}

fn fit(log: impl AsRef<[u8]>, flags: &str) -> Value {
    with_log(log).json(&format!("fit log {flags}"))
}

#[test]
fn a_columns_name_gives_its_unit_in_any_usual_spelling() {
    let log = |name: &str, elapsed: &str| {
        let line = |second: u32| format!("{second}.5,200,{elapsed}\n");
        format!("time,status,{name}\n") + &(1..40).map(line).collect::<String>()
    };
    for (name, elapsed) in [
        ("duration_msec", "115"),
        ("duration_usec", "115000"),
        ("took_nsec", "115000000"),
        ("Latency (µs)", "115000"),
        ("latencyMicros", "115000"),
        ("ms_elapsed", "115"),
        ("DURATIONMSEC", "115"),
        ("took_millisecs", "115"),
        ("latency_microsecs", "115000"),
        ("elapsed_useconds", "115000"),
        ("durationmillisecond", "115"),
        ("msec", "115"),
        ("durationsec", "0.115"),
        ("took_sec", "0.115"),
    ] {
        let found = fit(log(name, elapsed), &format!("--column 'elapsed={name}'"));
        let timing = &found["timing"];
        let seconds =
            timing["service_median"].as_f64().unwrap() + timing["round_trip"].as_f64().unwrap();
        assert!((seconds - 0.115).abs() < 1e-6, "{name}: {timing}");
    }
    with_log(log("took", "115"))
        .refuses("fit log --column elapsed=took", &["`took`", "elapsed_unit"]);
}

#[test]
fn a_record_with_no_status_is_no_attempt() {
    let log = |status: &str, rest: &str| {
        let lines = |call: u64| {
            let time = 1_772_442_000_000 + 100 * call;
            let answer = status.replace("CODE", if call.is_multiple_of(4) { "429" } else { "200" });
            format!(
                "{{\"time\":{time},\"msg\":\"in\"}}\n{{\"time\":{},{answer}{rest}}}\n",
                time + 45
            )
        };
        (0..80).map(lines).collect::<String>()
    };
    let pino = fit(
        log(r#""res":{"statusCode":CODE}"#, r#","responseTime":45.0"#),
        "",
    );
    let other = fit(log(r#""status":CODE"#, ""), "");
    for found in [&pino, &other] {
        assert_eq!(
            [
                &found["attempts"],
                &found["rejected"],
                &found["reading"]["skipped"]
            ],
            [80, 20, 80]
        );
    }
    assert_eq!(pino["reading"]["warnings"], Value::Array(Vec::new()));
    assert!(
        other["reading"]["warnings"]
            .to_string()
            .contains("80 records")
    );
    let starting_up = "{\"time\":1772441000000,\"msg\":\"boot\"}\n".repeat(300);
    assert_eq!(
        fit(starting_up + &log(r#""status":CODE"#, ""), "")["attempts"],
        80
    );
    // An attempt that got no answer says so.
    assert_eq!(fit(log(r#""status":null"#, ""), "")["attempts"], 80);
}

#[test]
fn stray_quotes_are_an_error_that_names_the_line() {
    let log = |first: &str, second: &str| {
        format!(
            "time,status,agent\n1.0,200,curl\n1.1,200,{first}\n1.2,429,curl\n1.6,429,{second}\n2.7,200,curl\n"
        )
    };
    for second in ["\"Mozilla (X11", "X11)\"", "curl"] {
        with_log(log("\"Mozilla (X11", second)).refuses("fit log", &["line 3", "quote"]);
    }
    for fine in [
        "\"failed:\n3 replicas, 2 down, 1 up\"",
        "\"two\nlines, \"\"quoted\"\"\"",
        "5\" screen",
        "\"Mozilla\" 5.0",
    ] {
        assert_eq!(fit(log(fine, fine), "")["attempts"], 5, "{fine}");
    }
}

#[test]
fn a_csv_line_has_the_same_limit_as_any_other() {
    for endless in ["9", ",", "\"a\n"] {
        let (start, rest) = endless.split_at(usize::from(endless.len() > 1));
        let log = format!("time,status\n1.5,200\n2.5,{start}{}", rest.repeat(3 << 20));
        with_log(log).refuses("fit log", &["line 3", "limit of 1 MiB for a line"]);
    }
}
