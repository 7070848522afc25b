//! Mistakes get exit status 2 and a message that names the cause.

use retrystorm::Code;

use crate::support::*;

#[test]
fn mistakes_in_a_file_point_at_their_line() {
    for (text, words) in [
        (
            "[workload]\nclinets = 5",
            &["s.toml:2", "did you mean `clients`"][..],
        ),
        (
            "[server.limit.r]\nburst = 5\nrate = 10",
            &["s.toml:3", "server.limit.r.rate", "needs a unit"],
        ),
        (
            "[server.limit.r]\nburst = 5\nrate = 10/s",
            &["s.toml:3", "quotes"],
        ),
        (
            "[server.limit.r]\nkind = 'quota'\nburst = 5",
            &["s.toml:3", "`burst`", "`kind`"],
        ),
        (
            "[server.limit.r]\nburst = 5\nrate = '1/s'\ninitial = 6",
            &["s.toml:4", "`initial`", "`burst`"],
        ),
        (
            "[server.limit.r]\nburst = 5\nrate = '1/s'\nunit = 'tokens'",
            &["s.toml:4", "no `cost` defines it"],
        ),
        ("[server.limit]\nburst = 5", &["[server.limit.NAME]"]),
        ("[server]\nlatency = '-1s'", &["s.toml:2", "negative"]),
        ("[server]\nlatency = '1M'", &["ambiguous"]),
        ("[server]\nerror_rate = nan", &["s.toml:2", "finite"]),
        (
            "[server]\nuse = 'githb'",
            &["s.toml:2", "did you mean `github`"],
        ),
        ("[workload]\ntrials = 5", &["above the first [table]"]),
        (
            "[policy.a]\nuse = 'b'\n[policy.b]\nuse = 'a'",
            &["s.toml:2", "cycle: a → b → a"],
        ),
        (
            "[policy.a]\nwraps = 'b'\n[policy.b]\nwraps = 'a'",
            &["cycle: a → b → a"],
        ),
        (
            "[policy.a]\nbackoff = { base = '1s', jitter = 'ful' }",
            &["s.toml:2", "did you mean `full`"],
        ),
        (
            "server.limit.r = { burst = 1, rate = '1/s' }\n[policy.hot]",
            &["policy.hot", "no simulated time"],
        ),
        (
            "workload.cost.t = 9\nserver.limit.r = { unit = 't', burst = 5, rate = '1/s' }",
            &["workload.cost.t", "server.limit.r"],
        ),
        ("format = 2", &["reads format 1"]),
        ("", &["empty"]),
    ] {
        Sandbox::with(text).refuses("run s.toml", words);
    }
}

#[test]
fn mistakes_on_the_command_line() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("run hred", &["did you mean `herd`"][..]),
        ("run --policy opnai", &["did you mean `openai`"]),
        ("run --set attempts=3", &["policy.*.attempts"]),
        (
            "run --set policy.mine.attempts=3",
            &["unknown policy `mine`"],
        ),
        ("run --set compare=paced", &["--policy"]),
        ("run --clients 1e9", &["past the limit of 20000000"]),
        ("run --trials 1e9", &["past the limit of 10000000"]),
        (
            "run --set 'horizon=18446744073709551615s 1000000000ns'",
            &["too many digits"],
        ),
        (
            "run --clients 1e6 --set server.replicas=99 --set server.limit.requests.scope=client",
            &["counters"],
        ),
        ("run --clients -3", &["at least 1"]),
        ("run llm-batch --rate 5/s", &["several"]),
        ("run spike --burst 5", &["has none"]),
        (
            "run --vary workload.clients=1..1000 --vary seed=1..1000",
            &["1000000 points"],
        ),
        (
            "run --vary workload.clinets=1,2",
            &["did you mean `clients`"],
        ),
        ("run --require 'rejectd < 3'", &["did you mean `rejected`"]),
        ("run --require 'success_rate > 99'", &["99%"]),
        (
            "run retry-after-zero --set server.latency=0 --trials 1",
            &["`obedient`", "no simulated time"],
        ),
    ] {
        sandbox.refuses(line, words);
    }
}

#[test]
fn settings_that_do_nothing_draw_a_warning() {
    for (setting, key) in [
        ("policy.paced.pace.scope=client", "policy.paced.pace"),
        ("server.queue.size=3", "server.queue"),
    ] {
        let found = shipped("herd", &["trials=1", setting]).diagnostics()[0].clone();
        assert_eq!((found.code, found.key.as_str()), (Code::NoEffect, key));
    }
    let mut swept = retrystorm::Scenario::load("herd").unwrap();
    swept.vary("policy.*.attempts", "2,3").unwrap();
    swept.set("policy.paced.attempts", "5").unwrap();
    assert_eq!(
        swept.study().unwrap().diagnostics()[0].code,
        Code::OverriddenBySweep
    );
}

#[test]
fn a_hint_draws_a_warning_only_if_it_can_change_no_wait() {
    let scenario = r#"
        trials = 1
        server.limit.requests = { burst = 20, rate = "10/s" }
        policy.mine = { attempts = 3, backoff.base = "1s", hint.from = "body" }
    "#;
    assert_eq!(run(scenario, &[]).diagnostics()[0].key, "policy.mine.hint");
    for setting in ["server.retry_after=body", "policy.mine.hint.min_without=1m"] {
        assert!(run(scenario, &[setting]).warnings().is_empty(), "{setting}");
    }
}
