//! Pools, handshakes, backlogs and clients that stay connected, against closed forms and hand-worked cases.

use retrystorm::Code;

use crate::support::{Sandbox, codes, mean, means, run};

/// Each call takes 1 s, and a new connection another 100 ms.
const POOL: &str = "
    trials = 1
    timing_noise = false
    workload.calls = 10
    server = { service = '1s', connections.handshake = '100ms' }
    policy.p = { attempts = 1, pool.size = 2 }";

#[test]
fn a_pool_reuses_its_connections_and_without_one_each_attempt_opens_its_own() {
    let metrics = [
        "connections_opened",
        "connections_max",
        "completion_s",
        "pool_wait_p99_s",
    ];
    assert_eq!(means(POOL, &[], metrics), [2.0, 2.0, 5.1, 4.1]);
    assert_eq!(
        means(POOL, &["policy.p.pool.min=2"], metrics),
        [0.0, 2.0, 5.0, 4.0]
    );
    assert_eq!(
        means(POOL, &["policy.p.pool.streams=5"], metrics),
        [2.0, 2.0, 1.1, 0.1]
    );
    assert_eq!(
        means(POOL, &["policy.p.pool.streams=100"], metrics),
        [1.0, 1.0, 1.1, 0.1]
    );
    assert_eq!(
        means(POOL, &["policy.p.pool=false"], metrics),
        [10.0, 10.0, 1.1, 0.1]
    );
    let serial = ["policy.p.pool={ size = 10, connect = 'one-at-a-time' }"];
    assert_eq!(means(POOL, &serial, metrics), [10.0, 10.0, 2.0, 1.0]);
}

#[test]
fn round_trips_add_latency_to_a_new_connection_only() {
    let settings = [
        "server.latency=10ms",
        "server.connections.round_trips=3",
        "policy.p.pool.size=1",
        "workload.calls=2",
    ];
    let [completion] = means(POOL, &settings, ["completion_s"]);
    assert!((completion - (0.06 + 0.1 + 2.0 * 1.02)).abs() < 1e-9);
}

#[test]
fn a_pool_with_a_bounded_wait_loses_what_queueing_theory_says() {
    let text = "
        workload = { kind = 'poisson', rate = '40/s', duration = '500s' }
        server.service.exponential = '100ms'
        policy.p = { attempts = 1, pool.size = 4 }";
    // Barrer's M/M/c queue in which no one waits longer than `wait`. At a load of c, the waits have a flat density.
    let (load, rate) = (4.0_f64, 40.0);
    let weights = [1.0, load, load.powi(2) / 2.0, load.powi(3) / 6.0];
    for wait in [0.0, 0.25] {
        let in_line = weights[3] * rate * wait;
        let turned_away = weights[3];
        let expected = turned_away / (weights.iter().sum::<f64>() + in_line + turned_away);
        let setting = format!("policy.p.pool.max_wait={wait}s");
        let [success, refused, lost] = means(
            text,
            &["trials=20", &setting],
            ["success_rate", "status_refused", "lost"],
        );
        assert!(
            (1.0 - success - expected).abs() < 0.004,
            "{success} against {expected}"
        );
        assert_eq!(refused, lost);
    }
}

#[test]
fn idle_and_old_connections_are_closed_and_the_minimum_is_refilled() {
    let text = "
        trials = 1
        workload = { kind = 'periodic', every = '10s', duration = '100s' }
        server.service = '1s'
        policy.p = { attempts = 1, pool = {} }";
    for (pool, opened) in [
        ("{}", 1.0),
        ("{ idle = '8s' }", 10.0),
        ("{ idle = '12s' }", 1.0),
        ("{ idle = '8s', min = 1 }", 0.0),
        ("{ max_idle = 0 }", 10.0),
        // At 0, 30, 60 and 90 s.
        ("{ max_age = '25s' }", 4.0),
        // At 25, 50 and 75 s, and no longer once the traffic is over.
        ("{ max_age = '25s', min = 1 }", 3.0),
    ] {
        assert_eq!(
            means(
                text,
                &[&format!("policy.p.pool={pool}")],
                ["connections_opened"]
            ),
            [opened],
            "{pool}"
        );
    }
}

#[test]
fn a_pool_whose_connects_cannot_fit_never_recovers_unless_they_outlive_their_calls() {
    let text = "
        trials = 3
        workload = { kind = 'poisson', rate = '2000/s', duration = '30s' }
        server = { service = '1ms', connections.handshake = '60ms', fault.blip = { kind = 'pause', from = '5s', to = '6s' } }
        policy.p = { attempts = 1, deadline = '50ms', pool = { size = 20, min = 0 } }";
    let cold = run(text, &[]);
    assert_eq!(mean(&cold.rows()[0], "succeeded"), 0.0);
    assert!(codes(&cold).contains(&Code::ConnectOutlastsTimeout));
    // Calls take every free slot, so the refill never gets one: 25 of 30 s are lost.
    let [warm] = means(text, &["policy.p.pool.min=20"], ["success_rate"]);
    assert!((warm - 5.0 / 30.0).abs() < 0.005, "{warm}");
    let background = run(text, &["policy.p.pool.connect=background"]);
    assert!((mean(&background.rows()[0], "success_rate") - 29.0 / 30.0).abs() < 0.005);
    assert!(!codes(&background).contains(&Code::ConnectOutlastsTimeout));
}

#[test]
fn a_given_up_attempt_keeps_its_place_at_the_server_until_its_work_ends() {
    let text = "
        trials = 1
        workload.calls = 1
        server = { service = '10s', connections.max = 2 }
        policy.p = { attempts = 4, timeout = '1s', pool.size = 1 }";
    let metrics = ["timeouts", "status_connect", "connections_max"];
    assert_eq!(means(text, &[], metrics), [2.0, 2.0, 2.0]);
    assert_eq!(
        means(text, &["server.cancel=true"], metrics),
        [4.0, 0.0, 1.0]
    );
    assert_eq!(
        means(text, &["policy.p.pool.streams=2"], metrics),
        [4.0, 0.0, 1.0]
    );
}

#[test]
fn pools_that_add_up_past_the_limit_are_refused_and_warned_of() {
    let text = "
        trials = 1
        compare = ['once']
        workload = { kind = 'poisson', rate = '400/s', duration = '20s' }
        server = { replicas = 20, workers = 200, depends_on = 'db', policy = { attempts = 1, pool = { size = 50, min = 50 } } }
        service.db = { workers = 8, service = '6ms', connections.max = 250 }
        policy.once.attempts = 1";
    let results = run(text, &[]);
    let row = &results.rows()[0];
    assert_eq!(
        [mean(row, "services.db.connections_max"), mean(row, "lost")],
        [250.0, 0.0]
    );
    assert!(mean(row, "services.db.connections_refused") >= 750.0);
    Sandbox::with(text).says("explain s.toml", &["750 are refused"]);
    assert!(codes(&results).contains(&Code::PoolsExceedLimit));
    assert!(
        !codes(&run(text, &["service.db.connections.max=1000"])).contains(&Code::PoolsExceedLimit)
    );
}

const BACKLOG: &str = "
    trials = 1
    timing_noise = false
    workload.clients = 300
    server = { workers = 1, connections = { handshake = '5ms', backlog = 50 } }
    policy.p.attempts = 1";

#[test]
fn a_full_backlog_drops_connects_until_they_are_sent_again() {
    // Each wave admits the 50 that wait and the one that the worker takes: at 0, 1, 2, 3, 4 and 5 s.
    let [dropped, completion, lost] = means(
        BACKLOG,
        &[],
        ["connections_dropped", "completion_s", "lost"],
    );
    assert_eq!([dropped, lost], [249.0 + 198.0 + 147.0 + 96.0 + 45.0, 0.0]);
    assert!((completion - (5.0 + 45.0 * 0.005)).abs() < 1e-9);
    let [failed, completion] = means(
        BACKLOG,
        &["server.connections.retransmit=['1s', '3s']"],
        ["status_connect", "completion_s"],
    );
    assert_eq!([failed, completion], [300.0 - 3.0 * 51.0, 6.0]);
    let [failed] = means(
        BACKLOG,
        &["policy.p.pool.connect_timeout=1500ms"],
        ["status_connect"],
    );
    assert_eq!(failed, 300.0 - 2.0 * 51.0);
}

#[test]
fn a_replica_that_is_down_resets_what_it_has_and_refuses_the_rest() {
    let text = "
        trials = 1
        workload = { kind = 'periodic', every = '1s', duration = '10s', write = true }
        server = { service = '800ms', fault.crash = { kind = 'restart', from = '2500ms', to = '5500ms' } }
        policy.p = { attempts = 1, backoff = { kind = 'constant', base = '10s' } }";
    for pool in ["false", "{ size = 1 }"] {
        let pool = format!("policy.p.pool={pool}");
        assert_eq!(
            means(text, &[&pool], ["status_reset", "status_connect", "lost"]),
            [1.0, 3.0, 4.0]
        );
        for (keys, lost) in [
            ("retry_on='5xx'", 0.0),
            ("retry_on=503", 4.0),
            ("retry_on='connect'", 1.0),
            ("never_retry='connect'", 3.0),
            // A write that never reached the server is safe to send again.
            ("never_retry_writes=true", 1.0),
        ] {
            assert_eq!(
                means(
                    text,
                    &[&pool, "policy.p.attempts=2", &format!("policy.p.{keys}")],
                    ["lost"]
                ),
                [lost],
                "{keys}"
            );
        }
    }
}

#[test]
fn connections_stay_on_the_survivors_of_a_restart_until_they_grow_old() {
    let text = "
        trials = 1
        workload = { kind = 'poisson', rate = '100/s', duration = '60s', clients = 40 }
        server = { replicas = 2, service = '1ms', fault.crash = { kind = 'restart', replicas = [0], from = '5s', to = '10s' } }
        policy.p.pool = { size = 1, min = 1 }";
    let share_on_the_restarted = |flags: &str| {
        let mut late = Sandbox::with(text).trace(flags);
        late.retain(|event| event["event"] == "attempt" && event["start_s"].as_f64() > Some(30.0));
        late.iter().filter(|event| event["replica"] == 0).count() as f64 / late.len() as f64
    };
    assert_eq!(share_on_the_restarted(""), 0.0);
    assert!((share_on_the_restarted("--set policy.p.pool.max_age=3s") - 0.5).abs() < 0.1);
}

#[test]
fn a_pool_that_connects_by_itself_keeps_calls_waiting_through_an_outage() {
    let text = "
        trials = 1
        timing_noise = false
        compare = ['hikaricp']
        workload = { kind = 'periodic', every = '1s', duration = '20s' }
        server.fault.crash = { kind = 'restart', from = '1500ms', to = '11s' }";
    // It tries after 10 ms, 20 ms and so on up to 5 s: 10.11 s after the crash is the first try that succeeds.
    let [lost, slowest] = means(text, &[], ["lost", "latency_p99_s"]);
    assert_eq!(lost, 0.0);
    assert!((slowest - (1.5 + 10.11 - 2.0)).abs() < 1e-9, "{slowest}");
}

const FLEET: &str = "
    trials = 3
    workload = { kind = 'connected', clients = 1000, duration = '60s' }
    server = { replicas = 2, balance = 'round-robin', workers = 1, connections.handshake = '10ms', fault.crash = { kind = 'restart', from = '5s', to = '9500ms' } }
    policy.p.backoff = { kind = 'constant', base = '1s' }";

#[test]
fn connected_clients_come_back_as_fast_as_the_handshakes_allow() {
    // They get through at 10 s, and each replica then does 500 handshakes before the requests that queue behind them.
    let [calls, attempts, back, most] = means(
        FLEET,
        &[],
        ["calls", "attempts", "reconnected_p99_s", "connections_max"],
    );
    assert_eq!([calls, attempts, most], [1000.0, 6000.0, 1000.0]);
    assert!((back - 10.0).abs() < 0.01, "{back}");
    let [calls] = means(FLEET, &["server.fault.crash.replicas=[1]"], ["calls"]);
    assert_eq!(calls, 500.0);
    Sandbox::with(FLEET).says(
        "run s.toml --out out",
        &["no reconnect fails", "99% are back after 10.0 s"],
    );
}

#[test]
fn clients_that_never_get_back_fail_a_bound_on_the_time() {
    let sandbox = Sandbox::with(FLEET);
    sandbox.ok("run s.toml --require reconnected_p99_s<100s --out out");
    assert!(
        sandbox
            .read("out/reconnected.svg")
            .contains("clients connected")
    );
    assert!(
        sandbox
            .read("out/connections.svg")
            .contains("connections/s")
    );
    let ran = sandbox.call("run s.toml --require reconnected_p99_s<100s --require success_rate>=0% --set policy.p.attempts=2");
    assert_eq!(ran.code, 1);
    assert!(codes(&run(FLEET, &["server.fault=false"])).contains(&Code::NoEffect));
}

#[test]
fn a_trace_and_a_report_say_what_became_of_connections() {
    Sandbox::with(POOL).says(
        "trace s.toml --set policy.p.pool.max_wait=2s",
        &[
            "new connection to replica 0 after 0.100 s",
            "reused connection to replica 0 after 1.100 s",
            "no connection after 2.000 s of waiting",
        ],
    );
    Sandbox::with(POOL).says(
        "run s.toml --set policy.p.pool.max_wait=2s",
        &["wait too long for a pooled connection"],
    );
    Sandbox::with(POOL).says(
        "run s.toml --set server.connections.max=1",
        &["refuses connections"],
    );
    Sandbox::new().says(
        "run pool-reconnect --trials 3",
        &["out of workers", "The handshakes of"],
    );
}

#[test]
fn settings_that_cannot_be_are_refused() {
    for (flags, words) in [
        ("--set policy.p.pool.min=3", "above the `size` of 2"),
        (
            "--set policy.p.pool={min=2,max_idle=1}",
            "above the `max_idle` of 1",
        ),
        ("--set policy.p.pool.size=0", "size"),
        ("--set policy.p.pool.max_age=0s", "above 0"),
        ("--set policy.p.wraps=openai", "innermost"),
        ("--set server.connections.retransmit=[]", "from 1 to 100"),
        (
            "--set workload.kind=connected --set workload.duration=1m",
            "stay connected",
        ),
        (
            "--clients 100 --set policy.p.pool={size=1000000,min=1000000}",
            "past the limit",
        ),
    ] {
        Sandbox::with(POOL).refuses(&format!("run s.toml {flags}"), &[words]);
    }
    Sandbox::with(POOL).refuses(
        "serve s.toml --port 0",
        &["connections", "cannot be served live"],
    );
}

/// Pods with a pool of five each, in front of a database.
const PODS: &str = "
    compare = ['once']
    workload = { kind = 'poisson', rate = '20/s', duration = '30s' }
    policy.once.attempts = 1
    service.db = { service = '10ms', connections.max = 10 }
    [server]
    replicas = 2
    depends_on = 'db'
    policy = { attempts = 1, pool = { size = 5, min = 'size' } }";

#[test]
fn a_pool_starts_and_stops_with_its_replica_and_its_policy() {
    let metrics = [
        "lost",
        "services.db.connections_opened",
        "services.db.connections_refused",
    ];
    for (setting, opened) in [
        (
            "server.change.smaller={ at = '10s', policy.pool.size = 3 }",
            6.0,
        ),
        (
            "server.fault.deploy={ kind = 'restart', drain = true, replicas = [0], from = '10s', to = '20s' }",
            5.0,
        ),
        ("server.change.fewer={ at = '10s', replicas = 1 }", 0.0),
    ] {
        assert_eq!(
            means(PODS, &[setting], metrics),
            [0.0, opened, 0.0],
            "{setting}"
        );
    }
}

#[test]
fn a_killed_replica_opens_no_connection_for_the_calls_that_die_with_it() {
    let settings = [
        "workload.rate=200/s",
        "service.db.service=1s",
        "server.policy.pool.connect=background",
        "service.db.connections.max=100",
        "server.fault.crash={ kind = 'restart', from = '10s', to = '1h' }",
    ];
    assert_eq!(
        means(PODS, &settings, ["services.db.connections_opened"]),
        [0.0]
    );
}

#[test]
fn a_pool_goes_on_refilling_for_requests_whose_clients_have_left() {
    let text = "
        compare = ['once']
        workload.calls = 10
        policy.once = { attempts = 1, timeout = '100ms' }
        server = { workers = 1, service = '1s', depends_on = 'db', policy = 'hikaricp' }
        service.db.fault.crash = { kind = 'restart', from = '50ms', to = '1500ms' }";
    assert_eq!(means(text, &[], ["services.db.succeeded"]), [10.0]);
}

#[test]
fn neither_a_drain_nor_the_age_of_a_shared_connection_loses_a_call() {
    let text = "
        workload = { kind = 'poisson', rate = '200/s', duration = '20s' }
        server = { replicas = 2, latency = '50ms', service = '1s', connections.handshake = '20ms' }
        policy.p = { attempts = 1, timeout = '1600ms', pool = {} }";
    for setting in [
        "server.fault.deploy={ kind = 'restart', drain = true, batch = 1, from = '5s', to = '15s' }",
        "policy.p.pool={ size = 1, streams = 1000, max_age = '3s' }",
    ] {
        assert_eq!(means(text, &[setting], ["lost"]), [0.0], "{setting}");
    }
}

#[test]
fn a_restart_resets_an_attempt_that_was_dropped() {
    let text = "
        workload = { kind = 'periodic', every = '5s', duration = '20s' }
        server.fault.deaf = { kind = 'drop', from = 0, to = '1s' }
        server.fault.crash = { kind = 'restart', from = '2s', to = '3s' }
        policy.p = { attempts = 1, pool = { size = 1, min = 1 } }";
    assert_eq!(means(text, &[], ["status_reset", "succeeded"]), [1.0, 3.0]);
}

#[test]
fn why_names_the_pool_the_handshakes_or_the_outage_and_not_an_idle_service() {
    let small = "--set server.policy.pool.size=1 --set service.db.service=200ms --set policy.once.timeout=1s";
    Sandbox::with(PODS).says(
        &format!("run s.toml --trials 2 {small}"),
        &["wait too long for a pooled connection to `db`"],
    );
    Sandbox::new().says(
        "run db-failover --trials 1",
        &[
            "`db` is down",
            "and then `db` is out of workers from 45.0 s",
        ],
    );
}
