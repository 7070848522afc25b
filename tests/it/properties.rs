//! Whole random scenarios, and random text for the parsers. `PROPTEST_CASES` runs them for longer.

use proptest::prelude::*;
use proptest::sample::select;
use retrystorm::{Format, Results, Scenario};

use crate::generated::{fleet, mixed_fleet, scenario};
use crate::support::{Sandbox, seeded};

fn run(text: &str) -> Results {
    Scenario::from_toml(text)
        .and_then(|scenario| scenario.run())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_fleet_conserves_calls_and_repeats(text in fleet()) {
        let results = run(&text);
        let get = |metric: &str| results.rows()[0].metric(metric).map_or(0.0, |summary| summary.mean);
        for part in ["", "classes.a.", "classes.b.", "services.s."] {
            let sum = |metrics: &[&str]| metrics.iter().map(|metric| get(&format!("{part}{metric}"))).sum::<f64>();
            prop_assert_eq!(sum(&["succeeded"]), sum(&["status_200"]));
            let ended = sum(&["status_200", "rejected", "errors", "timeouts", "cancelled"]);
            prop_assert!(ended == sum(&["attempts"]) || (sum(&["unfinished"]) > 0.0 && ended < sum(&["attempts"])));
        }
        prop_assert_eq!(get("succeeded"), get("classes.a.succeeded") + get("classes.b.succeeded"));
        // Only an attempt that is dropped, or that waits for its pool's own connect, may go unanswered.
        prop_assert!(get("unfinished") == 0.0 || ["'drop'", "one-at-a-time", "pace", "adaptive =", "adaptive.", "pause ", "pause."].iter().any(|word| text.contains(word)));
        let json = |results: &Results| results.render(retrystorm::Format::Json).unwrap();
        prop_assert_eq!(json(&results), json(&run(&text)));
    }

    /// At its end, each trial also checks that its pools, its servers and its connections agree, and that none is left in use.
    #[test]
    fn any_mix_adds_up_and_keeps_within_the_limit_on_connections(text in mixed_fleet()) {
        let results = run(&text);
        let get = |metric: &str| results.rows()[0].metric(metric).map_or(0.0, |summary| summary.mean);
        for metric in ["calls", "lost", "attempts", "timeouts", "status_connect", "status_reset"] {
            prop_assert_eq!(get(metric), get(&format!("mix.a.{metric}")) + get(&format!("mix.b.{metric}")), "{}", metric);
        }
        let behind = text.split("[service.s]").nth(1).unwrap();
        prop_assert!(!behind.contains("max = 2") || get("services.s.connections_max") <= 2.0);
    }

    #[test]
    fn any_scenario_conserves_calls_keeps_its_limit_and_repeats(text in scenario()) {
        let results = run(&text);
        let row = &results.rows()[0];
        let get = |metric: &str| row.metric(metric).map_or(0.0, |summary| summary.mean);
        for part in ["", "background.b.", "services.s.", "server.", "services.second."] {
            let sum = |metrics: &[&str]| metrics.iter().map(|metric| get(&format!("{part}{metric}"))).sum::<f64>();
            prop_assert_eq!(sum(&["calls"]), sum(&["succeeded", "gave_up", "unfinished"]));
            prop_assert_eq!(sum(&["succeeded"]), sum(&["status_200"]));
            let ended = sum(&["status_200", "rejected", "errors", "timeouts", "cancelled"]);
            prop_assert!(ended == sum(&["attempts"]) || (sum(&["unfinished"]) > 0.0 && ended < sum(&["attempts"])));
        }
        let at_server = get("succeeded") - get("services.second.succeeded");
        prop_assert!(at_server <= 5.0 + 6.0 * get("completion_s") + 1e-6);
        if row.metric("server.attempts").is_some() {
            prop_assert!(get("attempts") <= 16.0 * get("calls"));
            for metric in ["attempts", "succeeded", "rejected"] {
                let sum = |parts: [&str; 2]| parts.map(|part| get(&format!("{part}{metric}"))).iter().sum::<f64>();
                prop_assert_eq!(sum(["", "background.b."]), sum(["server.", "services.second."]));
            }
        } else {
            prop_assert!(get("attempts") <= 8.0 * get("calls"));
        }

        prop_assert_eq!(results.render(Format::Json).unwrap(), run(&text).render(Format::Json).unwrap());
    }

    /// Attempts are bounded, and a timeout covers a silent server, so a call that stays open is stuck.
    #[test]
    fn no_call_hangs(text in scenario()) {
        let mut scenario = Scenario::from_toml(&text).unwrap();
        scenario.set("horizon", "3650d").unwrap();
        let has_timeout = text.contains("[policy.p]\nattempts = 4\ntimeout");
        // A pool that connects by itself waits for ever if other pools hold all the server's connections.
        if (text.contains("'drop'") || text.contains("one-at-a-time")) && !has_timeout {
            scenario.set("policy.p.timeout", "1m").unwrap();
        }
        let results = scenario.run().unwrap();
        for part in ["", "background.b.", "services.s.", "server.", "services.second."] {
            let unfinished = results.rows()[0].metric(&format!("{part}unfinished"));
            prop_assert_eq!(unfinished.map_or(0.0, |summary| summary.max), 0.0, "{}{}", part, text);
        }
    }
}

const KEYS: &str = "trials workload clients kind calls cost server limit requests rate burst latency uniform retry_after use policy * paced \
    backoff jitter scale base pace hint wraps 0 1 service background vary name format require horizon";
const PIECES: &str = "0 1 10 99999999999999999999 1.5 1e308 - + . .. : , / % s ms m M k h d RPM x log { } [ ] = \" ' é false nan use paced < >= lost .p95";

fn joined(
    words: &'static str,
    separator: &'static str,
    most: usize,
) -> impl Strategy<Value = String> {
    prop::collection::vec(
        select(words.split_whitespace().collect::<Vec<_>>()),
        1..most,
    )
    .prop_map(move |words| words.join(separator))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_override_runs_or_is_refused_in_words(
        key in prop_oneof![joined(KEYS, ".", 6), select(vec!["server.latency", "server.limit.requests.rate", "policy.*.pace.rate", "horizon"]).prop_map(String::from)],
        value in joined(PIECES, "", 6), how in 0..3,
    ) {
        let mut scenario = Scenario::from_toml("trials = 1\nmax_trial_attempts = 99\ncompare = 'paced'\nserver.limit.requests = { burst = 1, rate = '1/s' }").unwrap();
        let changed = match how {
            0 => scenario.set(&key, &value).map(drop),
            1 => scenario.vary(&key, &value).map(drop),
            _ => scenario.set("require", &format!("lost{value}")).map(drop),
        };
        match changed.and_then(|()| scenario.run()).and_then(|results| results.render(Format::Table)) {
            Ok(table) => prop_assert!(table.contains("paced")),
            Err(error) => prop_assert!(error.to_string().len() > 10 && !error.to_string().contains('\u{1f}'), "{}", error),
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn any_log_is_read_or_refused_by_name(
        head in select(vec!["time,status,call\n", "Time;Status\n", "{\"ts\":1,\"status\":200}\n", "1.5 0.1 200 GET /\n", "a - - [25/Dec/2026:17:20:09 +0000] \"G\" 200 1\n"]),
        lines in prop::collection::vec(joined("1 200 429 1.5 1798219209 99999999999999999999 , , ; \" { } : [ ] é - 2026-12-25T17:20:09Z", "", 6), 0..4),
    ) {
        let sandbox = Sandbox::new();
        sandbox.write("real.log", format!("{head}{}", lines.join("\n")));
        let ran = sandbox.call("run --trials 1 --observed real.log");
        prop_assert!(matches!(ran.code, 0 | 2) && (ran.out + &ran.err).contains("real.log"), "{}", ran.err);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_scenario_draws_well_formed_charts(text in scenario()) {
        let page = run(&text).render(Format::Html).unwrap();
        for chart in page.split("<svg ").skip(1) {
            let svg = format!("<svg {}</svg>", chart.split("</svg>").next().unwrap());
            prop_assert!(roxmltree::Document::parse(&svg).is_ok() && !svg.contains("NaN"), "{}", svg);
        }
    }
}
