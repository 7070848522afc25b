//! The two trial loops, each forced on the same models.

use crate::engine::{Random, Seed};
use crate::metrics::Metric;
use crate::scenario::definition::Scenario;
use crate::scenario::plan::{Plan, Point};
use crate::trial::{Driver, Loop, Model, ShortRun, Trial, Workspace};

const WORKLOADS: [&str; 4] = [
    "calls = 30",
    "calls = 20\nspread = '2s'",
    "kind = 'poisson'\nrate = '9/s'\nduration = '4s'\nphase.spike = { from = '1s', to = '2s', rate = '40/s' }",
    "kind = 'periodic'\nevery = '1s'\nduration = '5s'",
];
const CLIENTS: [&str; 3] = ["clients = 1", "clients = 4\nkeys = 2", "clients = 30"];
const PRESETS: [&str; 6] = [
    "full-jitter",
    "no-jitter",
    "retry-after",
    "openai",
    "hint-or-reset",
    "urllib3",
];

/// Every key that the short loop claims to honour, or to have no use for. Choices are split by `|`.
const POLICY_KEYS: &str = "attempts = 2|attempts = 6
    timeout = '1s'
    deadline = '2s'\ndeadline_check = 'after-failure'|deadline = '2s'\ndeadline_check = 'before-wait'
    never_retry = 503
    stop_on_permanent = true
    never_retry_writes = true
    idempotency_key = true";
const SERVER_KEYS: &str = "error_rate = 0.3
    replicas = 2
    balance = 'sticky'|balance = 'round-robin'
    workers = 1
    queue.size = 0
    cancel = true
    respect_deadline = true
    retry_after.jitter = 'equal'|retry_after = 'date'
    advertise = {}
    default_cost.t = 3\nlimit.t = { unit = 't', burst = 20, rate = '9/s', charge = 'after' }
    ban = { rejections = 3, window = '2s', duration = '1s' }
    limit.q = { kind = 'quota', limit = 19, permanent = true }|limit.q = { kind = 'concurrency', limit = 1 }
    limit.w = { kind = 'sliding-log', limit = 2, window = '1s', scope = 'client' }";

/// What makes attempts take time, so that the short loop needs events.
const SLOW_SERVER_KEYS: &str = "service = '100ms'|service.exponential = '300ms'|service = '1s'
    slowdown = '50ms'
    rejection_cost = '40ms'
    queue.order = 'lifo'
    queue.max_wait = '500ms'|queue.max_wait = '2s'
    limit.drip = { kind = 'leaky-bucket', burst = 4, rate = '5/s' }
    fault.down = { from = '1s', to = '2s', share = 0.5 }
    fault.lost = { kind = 'drop', from = 0, to = '3s', share = 0.3 }
    fault.stall = { kind = 'pause', from = '500ms', to = '2s' }
    fault.slow = { kind = 'slow', factor = 3, from = '1s', to = '3s' }";

fn one_of<'t>(choices: &[&'t str], random: &mut Random) -> &'t str {
    choices[random.below(choices.len() as u64) as usize]
}

/// Each key on a line that starts with spaces is there or not.
fn some_of(keys: &str, random: &mut Random) -> String {
    let mut text = String::new();
    for choices in keys.split("\n    ") {
        if random.chance(0.3) {
            text += one_of(&choices.split('|').collect::<Vec<_>>(), random);
            text += "\n";
        }
    }
    text
}

fn scenario(random: &mut Random) -> String {
    let horizon = one_of(&["6s", "1h"], random);
    let workload = one_of(&WORKLOADS, random);
    let clients = one_of(&CLIENTS, random);
    let preset = one_of(&PRESETS, random);
    let mut latency = one_of(&["0", "'20ms'", "'500ms'"], random);
    let mut policy = some_of(POLICY_KEYS, random);
    let mut server = some_of(SERVER_KEYS, random);
    if random.chance(0.6) {
        latency = one_of(
            &["0", "'250ms'", "'700ms'", "{ exponential = '300ms' }"],
            random,
        );
        server = server.replace("cancel = true\n", "") + &some_of(SLOW_SERVER_KEYS, random);
        if !server.contains("workers") {
            server += one_of(&["", "workers = 1\n", "workers = 3\n"], random);
        }
    } else if latency == "0" && !policy.contains("deadline") {
        policy += &some_of("hedge.after = 0\n    deadline = '2s'", random);
    }
    let uncalled = one_of(&["", "[service.db]\nworkers = 1\nservice = '1s'"], random);
    format!(
        "horizon = '{horizon}'\n[workload]\n{workload}\n{clients}\n[policy.p]\nuse = '{preset}'\n{policy}\
         [server]\nlatency = {latency}\nlimit.r = {{ burst = 5, rate = '6/s' }}\n{server}{uncalled}"
    )
}

fn compile(text: &str) -> Model {
    let plan = Plan::new(&Scenario::from_toml(text).unwrap()).unwrap();
    let point = Point::new();
    plan.model(&plan.at(&point).unwrap(), &point, "p").unwrap()
}

#[test]
fn both_loops_agree_on_every_metric() {
    let mut compared = [0; 3];
    for case in 0..3_000 {
        let text = scenario(&mut Seed::new(1, case).stream(0));
        let model = compile(&text);
        let Loop::Short(driver) = Loop::for_model(&model) else {
            panic!("{text}")
        };
        let mut workspace = Workspace::default();
        let mut short = Vec::new();
        if workspace.run_short(Trial::new(&model, case), driver, &mut short) == Ok(ShortRun::CutOff)
        {
            continue;
        }
        let mut general = Vec::new();
        workspace
            .run_general(Trial::new(&model, case), &mut general)
            .unwrap();
        match driver {
            Driver::Instant => compared[0] += 1,
            Driver::ConstantHops(_) => compared[1] += 1,
            Driver::Events => compared[2] += 1,
        }
        for (index, column) in model.columns.iter().enumerate() {
            let is_same = short[index] == general[index]
                || (short[index].is_nan() && general[index].is_nan());
            // The loops count unfinished calls in different orders, which rounds this one sum differently.
            let is_rounding = column.metric == Metric::WaitFairness
                && (short[index] - general[index]).abs() < 1e-12;
            assert!(
                is_same || is_rounding,
                "{column:?}: {} against {}\n{text}",
                short[index],
                general[index]
            );
        }
    }
    assert!(
        compared.iter().all(|cases| *cases > 300),
        "only {compared:?} cases ran in both loops"
    );
}

#[test]
fn what_the_short_loop_cannot_honour_takes_the_general_one() {
    for key in [
        "server.latency = '1s'\npolicy.p.deadline = '1h'",
        "server.latency = '1s'\npolicy.p.hedge.after = '1s'",
        "server.service = '1ms'\nserver.cancel = true",
        "server.conflict = true",
        "workload.write = true",
        "period.p = { from = 0, to = '1s' }",
        "workload.kind = 'batch'",
        "workload.cost.t.uniform = [1, 2]",
        "policy.p.budget.tokens = 5",
        "policy.p.pace.rate = '1/s'",
        "policy.p.overhead.time = '1ms'",
        "policy.p.hint.steps = 'hold'",
        "policy.p.backoff = { kind = 'decorrelated', base = '1s' }",
    ] {
        let model = compile(&format!("policy.p.attempts = 2\n{key}"));
        assert_eq!(Loop::for_model(&model), Loop::General, "{key}");
    }
}
