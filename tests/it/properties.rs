//! Whole random scenarios, and random text for the parsers. `PROPTEST_CASES` runs them for longer.

use proptest::prelude::*;
use proptest::sample::select;
use retrystorm::{Format, Results, Scenario};

use crate::support::{Sandbox, seeded};

/// Lines of TOML, each there or not. Choices within a line are split by `|`.
fn some_of(lines: &'static str) -> impl Strategy<Value = String> {
    let line = |choices: &'static str| {
        prop::option::weighted(0.3, select(choices.trim().split('|').collect::<Vec<_>>()))
    };
    lines
        .lines()
        .map(line)
        .collect::<Vec<_>>()
        .prop_map(|lines| {
            lines
                .into_iter()
                .flatten()
                .map(|line| format!("{line}\n"))
                .collect()
        })
}

const SERVER: &str = "latency = '10ms'|latency.exponential = '50ms'
    service = '100ms'|service.uniform = [0, '1s']
    workers = 1|workers = 4
    queue.size = 0|queue.size = 5
    queue.order = 'lifo'
    queue.max_wait = '200ms'
    cancel = true
    respect_deadline = true
    slowdown = '5ms'
    rejection_cost = '5ms'
    error_rate = 0.3|error_rate = 1
    conflict = true
    retry_after = 'date'|retry_after = '1s'|retry_after = 'none'|retry_after = { form = 'body', jitter = 'full' }
    advertise = {}|advertise.dialect = 'ietf'|advertise = { names = 'x-{name}-{field}', reset = 'unix', until = 'full' }
    ban = { rejections = 5, window = '1s', duration = '2s', extend = 'on-rejection' }|ban = { rejections = 2, window = '9s', duration = '1s', scope = 'key' }
    fault.a = { from = 0, to = '1s' }|fault.a = { kind = 'drop', from = '1s', to = '2s', share = 0.5 }
    fault.b = { kind = 'pause', from = '500ms', to = '3s' }|fault.b = { kind = 'slow', factor = 9, from = 0, to = '2s' }
    limit.a = { kind = 'leaky-bucket', burst = 3, rate = '7/s' }|limit.a = { kind = 'concurrency', limit = 2 }|limit.a = { kind = 'quota', limit = 9, permanent = true }
    limit.b = { kind = 'fixed-window', limit = 4, window = '1s', start = 'random', scope = 'client' }|limit.b = { kind = 'sliding-log', limit = 4, window = '1s', count_rejected = true }
    limit.c = { kind = 'sliding-counter', unit = 't', limit = 30, window = '1s' }|limit.c = { unit = 't', burst = 20, rate = '50/s', charge = 'after', refill_every = '300ms' }|limit.c = { kind = 'sliding-log', unit = 't', limit = 60, window = '1s', charge = 'reserve', reserve = 15 }|limit.c = { kind = 'sliding-counter', unit = 't', limit = 60, window = '1s', charge = 'reserve', reserve = 15 }
    service_per.t = '10ms'";

const POLICY: &str = "timeout = '100ms'|timeout = '1s'
    deadline = '2s'|deadline = '300ms'
    deadline_check = 'interrupt'|deadline_check = 'after-failure'
    stop_on_permanent = true
    never_retry_writes = true
    idempotency_key = true
    retry_on = ['4xx', '5xx', 'timeout', 'refused']
    backoff = { base = '50ms', jitter = 'full' }|backoff = { kind = 'decorrelated', base = '10ms', cap = '1s' }|backoff = { kind = 'polly-v2', base = '1s' }|backoff = { kind = 'windowed', window = '1s' }|backoff = { kind = 'formula', wait = 'max(hint, previous * uniform(1, 2), 50ms * n)', cap = '9s' }
    hint = {}|hint = { combine = 'add', max = '1s', over_max = 'clamp' }|hint = { steps = 'reset', skew = '-1s' }
    pace.rate = '5/s'|pace = { kind = 'fixed-window', limit = 3, window = '1s', start = 'random', max_wait = '1s' }|pace = { kind = 'sliding-log', unit = 't', limit = 30, window = '1s', jitter.add = '99ms', scope = 'key' }|pace = [{ rate = '2/s', retries_only = true, max_wait = 0, scope = 'shared' }, { rate = '9/s', jitter = 'full' }]|pace = { rate = '3/s', retries_only = true }|pace = { rate = '3/s', writes_only = true }|pace = { rate = '90%', scope = 'shared' }|pace = [{ rate = '9/s' }, { rate = '11/s', scope = 'key' }, { rate = '99/s', unit = 't', scope = 'shared' }]
    concurrency = 1|concurrency = 3|concurrency = { limit = 2, hold = 'call' }|concurrency = { limit = 5, hold = 'call', scope = 'shared' }
    pause = {}|pause.scope = 'shared'
    overhead.time = '3ms'
    rotate_keys = {}|rotate_keys.on = ['5xx', 'timeout']
    retry_too_large = true
    budget.tokens = 3|budget = { tokens = 6, reserve = '50%' }|budget = { kind = 'ratio', min_rate = '1/s' }|budget = { kind = 'concurrent', retries = 2, scope = 'shared' }
    breaker = { min_attempts = 2, open_for = '300ms', probes = 2 }|breaker = { min_attempts = 2, retries_only = true, scope = 'key' }
    hedge.after = 0|hedge = { after = '50ms', in_flight = 3 }
    adaptive = {}|adaptive.kind = 'cubic'|adaptive.kind = 'throttle'|adaptive = { kind = 'concurrency', limit = 2, scope = 'key' }|adaptive = { kind = 'remaining', evenly = true, scope = 'shared' }";

/// For a server of three replicas with workers, and something behind it.
const FLEET: &str = "balance = 'least-loaded'|balance = 'two-choices'|balance = 'sticky'|balance = 'round-robin'
    outlier = { failures = 1, eject_for = '300ms', max = '100%' }|outlier = { failures = 2, max = '34%' }
    autoscale = { target = '20%', every = '200ms', delay = '300ms', max = 6, min = 1, scale_down_after = '500ms' }
    fault.r = { kind = 'restart', from = '300ms', to = '2s' }|fault.r = { kind = 'restart', batch = 1, noticed_after = '100ms', from = '150ms', to = '3s' }|fault.r = { kind = 'restart', drain = true, zone = 1, from = 0, to = '1s' }
    fault.s = { kind = 'restart', replicas = [0], from = '250ms', to = '900ms', down_for = '100ms' }
    fault.z = { kind = 'pause', zone = 0, from = 0, to = '1s' }|fault.z = { kind = 'drop', replicas = [1], from = 0, to = '2s' }|fault.z = { kind = 'flush', from = '200ms', to = '1s' }
    cache.size = 2|cache.ttl = '100ms'
    cache.coalesce = true
    pass_through = true
    cancel = true
    respect_deadline = true
    latency = '10ms'
    fan_out = 'parallel'
    queue.size = 0|queue.size = 2
    queue.order = 'priority'|queue.order = 'lifo'
    queue.shed_retries_first = true
    queue.codel = { interval = '20ms' }
    limit.a = { kind = 'adaptive-concurrency', min = 1 }|limit.a = { kind = 'leaky-bucket', burst = 3, rate = '7/s' }
    change.a = { at = '250ms', replicas = 1, workers = 3, empty_queue = true }|change.a = { at = 0, balance = 'least-loaded', queue.order = 'priority' }
    change.b = { at = '1s', replicas = 5, queue.size = 1, limit.a = { kind = 'concurrency', limit = 1 } }|change.b = { at = '400ms', policy.attempts = 1, cancel = true }";

const FALLBACK: &str = "fallback.on = [429]|fallback.on = ['timeout', 'refused']
    fallback.cool_for = '1s'
    fallback.scope = 'shared'|fallback.scope = 'key'
    fallback.policy = { attempts = 2, timeout = '2s' }";

fn workload() -> impl Strategy<Value = String> {
    let kinds = vec![
        "calls = 30",
        "calls = 20\nspread = '2s'",
        "kind = 'batch'\ncalls = 25\nworkers = 2",
        "kind = 'poisson'\nrate = '9/s'\nduration = '4s'",
        "kind = 'periodic'\nevery = '1s'\nduration = '5s'",
    ];
    (
        select(kinds),
        select(vec!["clients = 1", "clients = 4\nkeys = 2"]),
        some_of("write = true\ncost.t.uniform = [0, 40]"),
    )
        .prop_map(|(kind, clients, rest)| format!("{kind}\n{clients}\n{rest}"))
}

prop_compose! {
    fn scenario()(
        seed in 0..1000u32, horizon in select(vec!["5s", "10m"]), workload in workload(), server in some_of(SERVER), policy in some_of(POLICY),
        inner in prop::option::weighted(0.3, some_of(POLICY)), background in prop::option::weighted(0.3, workload()),
        service in prop::option::weighted(0.3, (some_of(SERVER), some_of("fan_out = 'parallel'"), some_of("replicas = 2"))),
        fallback in prop::option::weighted(0.3, (some_of(SERVER), some_of(FALLBACK))),
    ) -> String {
        let inner = inner.map_or(String::new(), |inner| format!("[policy.p.wraps]\nattempts = 2\n{inner}"));
        let background = background.map_or(String::new(), |group| format!("[background.b]\npolicy = 'openai'\nsame_keys = {}\n{group}", !group.contains("keys")));
        let service = service.map_or(String::new(), |(service, fan, copies)| format!("depends_on = ['s', 's']\n{fan}[service.s]\n{service}{copies}"));
        let (second, fallback) = fallback.map_or(Default::default(), |(second, keys)| (format!("[service.second]\n{second}"), format!("fallback.to = 'second'\n{keys}")));
        format!(
            "seed = {seed}\ntrials = 1\nhorizon = '{horizon}'\n[workload]\n{workload}{background}[policy.p]\nattempts = 4\n{policy}{fallback}{inner}\
             [server]\ndefault_cost.t = 5\nlimit.main = {{ burst = 5, rate = '6/s' }}\n{server}{service}{second}"
        )
    }
}

prop_compose! {
    fn fleet()(
        seed in 0..1000u32, workload in workload(), polls in any::<bool>(), fleet in some_of(FLEET), behind in some_of(SERVER),
        policy in some_of(POLICY), elsewhere in any::<bool>(),
    ) -> String {
        let workload = if polls { "kind = 'batch'\nworkers = 9\nthink = '200ms'\nspread = '1s'\nduration = '3s'".into() } else { workload };
        format!(
            "seed = {seed}\ntrials = 1\nhorizon = '10m'\n[workload]\nclass = {{ a = {{ share = 0.3, priority = 1, cost.t = 2 }}, b.write = true }}\n{workload}\n\
             [policy.p]\nattempts = 3\nretry_elsewhere = {elsewhere}\n{}\
             [server]\ndefault_cost.t = 5\nreplicas = 3\nzones = 2\nworkers = 1\nservice = '100ms'\ncache.keys = 4\n\
             depends_on = [{{ service = 's', share = 0.8 }}, {{ service = 's', class = 'a', policy.attempts = 2 }}]\n{fleet}[service.s]\n{behind}",
            policy.replace("writes_only", "retries_only")
        )
    }
}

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
        // Only an attempt that is dropped may go unanswered.
        prop_assert!(get("unfinished") == 0.0 || ["'drop'", "pace", "adaptive =", "adaptive.", "pause ", "pause."].iter().any(|word| text.contains(word)));
        let json = |results: &Results| results.render(retrystorm::Format::Json).unwrap();
        prop_assert_eq!(json(&results), json(&run(&text)));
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
        if text.contains("'drop'") && !has_timeout {
            scenario.set("policy.p.timeout", "1h").unwrap();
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
