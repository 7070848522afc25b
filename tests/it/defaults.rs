//! The obvious way to write a scenario gives the right one.

use retrystorm::{Format, Preset, Results, Scenario};
use serde_json::Value;

use crate::support::*;

const HERD: &str = "
    trials = 10
    workload.clients = 100
    server = { latency = '20ms', limit.requests = { burst = 20, rate = '10/s' } }
";

fn figures(results: &Results) -> String {
    results.render(Format::Csv).unwrap()
}

fn recorded(results: &Results) -> Value {
    let json: Value = serde_json::from_str(&results.render(Format::Json).unwrap()).unwrap();
    json["scenario"].clone()
}

fn assert_runs_again(results: &Results) {
    let saved = Results::from_json(&results.render(Format::Json).unwrap()).unwrap();
    let again = saved.scenario().unwrap().run().unwrap();
    assert_eq!(figures(&again), figures(results));
}

#[test]
fn a_policy_with_a_presets_name_extends_it() {
    let extended = run(&format!("{HERD}policy.openai.attempts = 9"), &[]);
    let overridden = run(
        &format!("{HERD}compare = 'openai'"),
        &["policy.openai.attempts=9"],
    );
    assert_eq!(figures(&extended), figures(&overridden));
    assert_eq!(mean(&extended.rows()[0], "lost"), 0.0);

    let from_nothing = run(
        &format!("{HERD}policy.openai = {{ use = false, attempts = 9 }}"),
        &[],
    );
    let other_name = run(&format!("{HERD}policy.mine.attempts = 9"), &[]);
    assert_eq!(
        figures(&from_nothing).replace("openai", "mine"),
        figures(&other_name)
    );
}

#[test]
fn a_block_that_was_removed_from_a_preset_stays_removed_in_the_saved_result() {
    let deaf = run(&format!("{HERD}policy.openai.hint = false"), &[]);
    assert_runs_again(&deaf);
    // An earlier release wrote the same tables, without these keys.
    let mut old = recorded(&deaf);
    old["horizon"] = "24h".into();
    old.as_object_mut().unwrap().shift_remove("timing_noise");
    old["policy"]["openai"]
        .as_object_mut()
        .unwrap()
        .shift_remove("use");
    let again = Scenario::from_json(&old.to_string())
        .unwrap()
        .run()
        .unwrap();
    assert_eq!(figures(&again), figures(&deaf));
}

#[test]
fn changing_use_is_the_same_as_editing_it() {
    let file = |provider: &str, outer: &str, inner: &str| {
        format!(
            "trials = 3
            workload.calls = 150
            server = {{ use = '{provider}', latency = '30ms', limit.mine = {{ burst = 40, rate = '5/s' }} }}
            policy.p = {{ use = '{outer}', attempts = 2, wraps = {{ use = '{inner}', attempts = 5 }} }}"
        )
    };
    let before = file("openai", "polly", "openai");
    let edited = run(&file("anthropic", "tenacity", "urllib3"), &[]);
    let changes = [
        "server.use=anthropic",
        "policy.p.use=tenacity",
        "policy.p.wraps.use=urllib3",
    ];
    assert_eq!(figures(&run(&before, &changes)), figures(&edited));
    for sweep in [
        "[vary]\nserver.use = ['anthropic']\npolicy.p.use = ['tenacity']\npolicy.p.wraps.use = ['urllib3']",
        "[variant.v]\nserver.use = 'anthropic'\npolicy.p = { use = 'tenacity', wraps.use = 'urllib3' }",
    ] {
        let swept = run(&format!("{before}\n{sweep}"), &[]);
        assert!(
            swept.rows()[0].metrics().eq(edited.rows()[0].metrics()),
            "{sweep}"
        );
        assert_runs_again(&swept);
    }
}

#[test]
fn set_wins_over_a_variant_and_leaves_its_other_keys() {
    let scenario = "
        trials = 1
        workload.calls = 10
        policy.p.attempts = 1
        server.limit.requests = { burst = 1, rate = '1/s' }
        [variant.plain]
        [variant.nested]
        server.limit.requests.burst = 2
        workload.calls = 20
        [variant.dotted]
        'server.limit.requests.burst' = 3
        [variant.included]
        variant = 'nested'";
    for setting in [
        "server.limit.requests.burst=7",
        "server={ limit.requests.burst = 7 }",
    ] {
        let results = run(scenario, &[setting]);
        let of_rows = |metric| Vec::from_iter(results.rows().iter().map(|row| mean(row, metric)));
        assert_eq!(of_rows("succeeded"), [7.0; 4], "{setting}");
        assert_eq!(of_rows("calls"), [10.0, 20.0, 10.0, 20.0]);
        assert_runs_again(&results);
    }
}

#[test]
fn a_providers_burst_and_daily_cap_follow_its_rate_as_with_the_limit_flag() {
    let sandbox = Sandbox::with(
        "trials = 2\nworkload.calls = 3000\nworkload.cost.tokens = 1\ncompare = 'openai'\nserver.use = 'openai'",
    );
    let limits = |flags: &str| {
        sandbox.json(&format!("run s.toml {flags}"))["scenario"]["server"]["limit"].clone()
    };
    let raise = "--set server.limit.requests.rate=5000/min";
    let raised = limits(raise);
    assert_eq!(raised, limits("--limit 5000/min"));
    assert_eq!(
        [
            &raised["requests"]["burst"],
            &raised["daily_requests"]["burst"]
        ],
        [5000, 100_000]
    );
    assert_eq!(raised["tokens"]["burst"], 30_000);
    // A value that is given stays, even if it is the preset's own.
    let given = limits(&format!(
        "{raise} --set server.limit.requests.burst=500 --set server.limit.daily_requests.rate=10k/d"
    ));
    assert_eq!(
        [
            &given["requests"]["burst"],
            &given["daily_requests"]["burst"]
        ],
        [500, 10_000]
    );
    // Moving the daily cap out of the way leaves the limit that is being studied.
    assert_eq!(
        limits("--set server.limit.daily_requests.rate=1M/d")["requests"]["burst"],
        500
    );
    assert_eq!(
        limits("--provider nginx --set server.limit.requests.rate=100/s")["requests"]["burst"],
        20
    );
    let lowered = limits("--set server.limit.requests.rate=60/min");
    assert_eq!(
        [
            &lowered["requests"]["burst"],
            &lowered["daily_requests"]["burst"]
        ],
        [60, 10_000]
    );

    let swept = sandbox.json("run s.toml --set policy.openai.attempts=1 --vary server.limit.requests.rate=500/min,2000/min");
    let succeeded = |row: usize| &swept["rows"][row]["metrics"]["succeeded"]["mean"];
    assert_eq!([succeeded(0), succeeded(1)], [500.0, 2000.0]);
}

#[test]
fn a_limit_named_after_a_unit_counts_that_unit() {
    let limit = "limit.tokens = { burst = 30000, rate = '30k/min' }";
    let start = "trials = 2\ncompare = 'paced'\nworkload.calls = 200";
    for rest in [
        format!("workload.cost.tokens = 1000\nserver.{limit}"),
        format!("server.{limit}\nvary.'workload.cost.tokens' = [1000]"),
        format!("server.{limit}\nvariant.v.workload.cost.tokens = 1000"),
        format!("server = {{ default_cost.tokens = 1000, {limit} }}"),
    ] {
        // The burst takes 30,000 of the 200,000 tokens, and the rest come at 500 a second.
        assert_eq!(
            means(&format!("{start}\n{rest}"), &[], ["completion_s"]),
            [340.0],
            "{rest}"
        );
    }
    let scenario = format!("{start}\nworkload.cost.tokens = 1000\nserver.{limit}");
    assert_eq!(
        means(
            &scenario,
            &["server.limit.tokens.unit=requests"],
            ["completion_s"]
        ),
        [0.0]
    );
}

#[test]
fn a_library_cannot_know_that_a_call_is_too_large() {
    // One call in two can never fit, and the rest cost nothing.
    let scenario = "
        trials = 2
        workload = { calls = 40, class.large = { share = 0.5, cost.tokens = 2000 }, cost.tokens = 0 }
        server.limit.tokens = { burst = 1000, rate = '1000/min' }";
    for (policy, attempts) in [
        ("openai", 3.0),
        ("anthropic@0.69", 3.0),
        ("got", 3.0),
        ("tenacity", 9.0),
        ("careful", 1.0),
    ] {
        let text = format!("compare = '{policy}'\n{scenario}");
        assert_eq!(
            means(&text, &[], ["classes.large.attempts_per_call"]),
            [attempts],
            "{policy}"
        );
    }
}

#[test]
fn the_default_horizon_covers_bounded_retries_and_a_slow_limit() {
    let metrics = ["unfinished", "attempts"];
    // Sidekiq's 25 retries take about 20 days.
    assert_eq!(
        means("compare = 'sidekiq'\nserver.error_rate = 1", &[], metrics),
        [0.0, 26.0]
    );
    let slow = "compare = 'paced'\nworkload.calls = 100\nserver.limit.requests = { burst = 1, rate = '1/h' }";
    assert_eq!(
        means(slow, &[], ["lost", "completion_s"]),
        [0.0, 99.0 * 3600.0]
    );
    let for_ever = "compare = 'no-jitter'\nserver.error_rate = 1";
    assert_eq!(
        means(for_ever, &[], ["unfinished", "completion_s"]),
        [1.0, 86_400.0]
    );
    let long_outage = "compare = 'temporal'\nserver.fault.down = { from = 0, to = '3d' }";
    assert_eq!(means(long_outage, &[], ["lost"]), [0.0]);
    assert_eq!(means(slow, &["horizon=10h"], ["succeeded"]), [11.0]);
}

#[test]
fn no_warning_is_about_a_value_that_came_with_a_preset() {
    let scenario = "
        server = { latency = '1ms', limit.requests = { burst = 20, rate = '10/s' }, advertise = {} }
        policy.longer = { use = 'openai', attempts = 4 }
        policy.once = { use = 'botocore-standard', attempts = 1 }
        policy.around = { attempts = 1, wraps = 'longer' }";
    let warnings = |policy: &str, cap: Option<&str>| {
        let mut scenario = Scenario::from_toml(scenario).unwrap();
        scenario.compare([policy]).unwrap();
        if let Some(cap) = cap {
            scenario.set("policy.longer.backoff.cap", cap).unwrap();
        }
        scenario.study().unwrap().warnings().to_vec()
    };
    let presets = Preset::policies().into_iter().map(|preset| preset.name);
    // Socket.IO's own defaults lose their jitter at the cap, which does harm.
    let presets = presets.filter(|name| *name != "socket-io");
    for policy in presets.chain(["longer", "once", "around"]) {
        assert_eq!(warnings(policy, None), [""; 0], "{policy}");
    }
    // The cap is now the user's, in `longer` and in the policy that wraps it.
    for policy in ["longer", "around"] {
        assert!(warnings(policy, Some("9s"))[0].contains("the cap of 9s"));
    }
    let sandbox = Sandbox::new();
    assert!(!sandbox.ok("explain openai").contains("Warning"));
    for provider in Preset::providers() {
        let ran = sandbox.call(&format!(
            "run --provider {} --policy openai --trials 1",
            provider.name
        ));
        assert_eq!(ran.err, "", "{}", provider.name);
    }
}
