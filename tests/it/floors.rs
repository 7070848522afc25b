//! The floor: what no policy that loses nothing can beat.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use retrystorm::Format;

use crate::support::{Sandbox, mean, run};

#[test]
fn the_outbound_hop_overlaps_the_wait_for_a_window() {
    let text = "
        workload.calls = 2
        server = { latency = '1s', limit.l = { kind = 'fixed-window', limit = 1, window = '5s' } }
        policy.p.backoff = { kind = 'constant', base = '2s' }";
    let results = run(text, &["trials=1"]);
    // The retry leaves at 4 s, arrives as the second window opens, and is answered at 6 s.
    assert_eq!(mean(&results.rows()[0], "completion_s"), 6.0);
    assert_eq!(results.rows()[0].floor_seconds(), Some(6.0));
}

#[test]
fn a_limit_that_charges_afterwards_holds_back_a_batch() {
    let text = "
        trials = 1
        compare = ['paced']
        workload = { kind = 'batch', calls = 100, workers = 10, cost.out = 1000 }
        server.service = '2s'
        server.limit.requests = { burst = 50, rate = '50/min' }
        server.limit.output = { unit = 'out', burst = 8000, rate = '8000/min', charge = 'after' }";
    // Ninety calls are charged before the last is admitted, and the burst pays for eight.
    let floor = run(text, &[]).rows()[0].floor_seconds().unwrap();
    assert!((floor - (82.0 * 7.5 + 2.0)).abs() < 0.1, "{floor}");
    assert!(
        Sandbox::with(text)
            .ok("explain s.toml")
            .contains("these calls, 617 s to get through limit `output`")
    );
}

const LIMITS: &[&str] = &[
    "burst = 6, rate = '4/s'",
    "burst = 6, rate = '4/s', initial = 0",
    "burst = 6, rate = '4/s', initial = 1, refill_every = '1s'",
    "burst = 6, rate = '4/s', charge = 'after'",
    "kind = 'leaky-bucket', burst = 6, rate = '4/s'",
    "kind = 'fixed-window', limit = 6, window = '2s'",
    "kind = 'fixed-window', limit = 6, window = '2s', start = 'first'",
    "kind = 'fixed-window', limit = 6, window = '2s', start = 'random'",
    "kind = 'fixed-window', limit = 6, window = '2s', charge = 'after'",
    "kind = 'sliding-log', limit = 6, window = '2s'",
    "kind = 'sliding-log', limit = 6, window = '2s', charge = 'after'",
    "kind = 'sliding-counter', limit = 6, window = '2s'",
    "kind = 'sliding-counter', limit = 6, window = '2s', charge = 'after'",
    "kind = 'concurrency', limit = 6",
];

fn scenario() -> impl Strategy<Value = String> {
    let workload = select(
        &[
            "",
            ", kind = 'batch', workers = 1",
            ", kind = 'batch', workers = 3",
        ][..],
    );
    let owner = select(&["server", "service.db"][..]);
    let scope = select(&["shared", "client"][..]);
    let latency = select(
        &[
            "0",
            "'10ms'",
            "'700ms'",
            "'3s'",
            "{ uniform = ['500ms', '1s'] }",
        ][..],
    );
    let service = select(&["0", "'300ms'"][..]);
    let parts = (workload, select(LIMITS), owner, scope, latency, service);
    (parts, 2..14, 1..3, 1..6, 1..3).prop_map(|(parts, calls, clients, cost, replicas)| {
        let (workload, limit, owner, scope, latency, service) = parts;
        let depends_on = if owner == "server" { "[]" } else { "['db']" };
        format!(
            "trials = 2
            workload = {{ calls = {calls}, clients = {clients}, cost.t = {cost}{workload} }}
            server.latency = {latency}
            server.service = {service}
            server.depends_on = {depends_on}
            {owner}.replicas = {replicas}
            {owner}.balance = 'round-robin'
            {owner}.limit.l = {{ {limit}, unit = 't', scope = '{scope}' }}
            policy.eager.backoff = {{ kind = 'constant', base = '20ms' }}
            policy.paced.use = 'paced'"
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 800,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_policy_that_loses_nothing_beats_an_exact_floor(text in scenario()) {
        let results = run(&text, &[]);
        prop_assume!(!results.render(Format::Markdown).unwrap().contains("**Floor:** about"));
        for row in results.rows().iter().filter(|row| mean(row, "lost") == 0.0) {
            let soonest = row.metric("completion_s").unwrap().min;
            let floor = row.floor_seconds().unwrap_or(0.0);
            prop_assert!(soonest >= floor - 1e-6, "{} ends at {soonest}, before {floor}", row.policy());
        }
    }
}
