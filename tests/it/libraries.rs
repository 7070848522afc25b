//! Presets against the waits that the real libraries made.

use crate::support::*;

const CALLS: usize = 600;

/// A server that always fails as the measured `case` did.
fn server(case: &str) -> String {
    let (status, hint) = match case.split_once('_') {
        Some((status @ ("403" | "500" | "503"), hint)) => (status, hint),
        _ => ("429", case),
    };
    let fails = format!("error_rate = 1\nerror_status = {status}\n");
    let says = |form: &str, wait: &str| {
        format!("{fails}retry_after = {{ form = '{form}', wait = '{wait}', on = {status} }}")
    };
    match hint.split('_').collect::<Vec<_>>()[..] {
        [.., "no", "header"] => format!("{fails}retry_after = 'none'"),
        ["ra", "date", wait] => says("date", wait),
        ["ra", "ms", millis] => says("milliseconds", &format!("{millis}ms")),
        ["amz", "ms", millis] => says("x-amz-retry-after", &format!("{millis}ms")),
        ["ra", "1.5"] => says("fractional", "1.5s"),
        ["ra", seconds] => says("seconds", &format!("{seconds}s")),
        // Each rejection starts the 30 s afresh.
        ["reset", "epoch", _] => "retry_after = 'none'\nadvertise.reset = 'unix'\n\
            limit.l = { kind = 'sliding-log', limit = 1, window = '30s', count_rejected = true, scope = 'client' }"
            .into(),
        _ => panic!("unknown case {case}"),
    }
}

fn numbers(text: &str) -> Vec<f64> {
    text.split('/')
        .map(|number| number.parse().unwrap())
        .collect()
}

fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (
        mean,
        (values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / values.len() as f64)
            .sqrt(),
    )
}

/// The send times of each call that never succeeded.
fn send_times(policy: &str, case: &str) -> Vec<Vec<f64>> {
    let (name, changes) = policy.split_once(' ').unwrap_or((policy, ""));
    let changes: String = changes
        .split_whitespace()
        .map(|change| format!(" --set 'policy.*.{change}'"))
        .collect();
    let is_reset = case.starts_with("reset");
    let is_post = case.starts_with("post");
    // The adaptive client's waits depend on where in a second it starts.
    let spread = if name == "botocore-adaptive" && !case.contains("date") {
        "1s"
    } else {
        "0s"
    };
    let calls = if is_reset { 2 * CALLS } else { CALLS };
    let workload =
        format!("clients = {CALLS}\ncalls = {calls}\nwrite = {is_post}\nspread = '{spread}'");
    let sandbox = Sandbox::with(&format!(
        "horizon = '30d'\ntiming_noise = false\n[workload]\n{workload}\n[server]\n{}",
        server(case)
    ));
    let mut times = vec![Vec::new(); calls];
    for event in sandbox.trace(&format!("--policy {name}{changes}")) {
        if event["event"] == "attempt" && !(event["answer"] == "200" && event["start_s"] == 0.0) {
            times[event["call"].as_u64().unwrap() as usize]
                .push(event["start_s"].as_f64().unwrap());
        }
    }
    times.retain(|times| !times.is_empty());
    times
}

#[test]
fn measured_presets_wait_as_their_libraries_did() {
    let lines = include_str!("library_waits.csv")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .skip(1);
    for line in lines {
        let [policy, case, attempts, waits] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // A modelled reset is honest, so a client that obeys it gets through; only its first waits compare.
        let obeys_reset = case.starts_with("reset") && matches!(policy, "ky" | "octokit");
        // The adaptive client was measured at random phases, which a whole-second date would blur.
        if policy == "botocore-adaptive" && case.contains("date") {
            continue;
        }
        let calls = send_times(policy, case);
        let (count, sd) = mean_and_sd(
            &calls
                .iter()
                .map(|times| times.len() as f64)
                .collect::<Vec<_>>(),
        );
        assert!(
            obeys_reset
                || (count - numbers(attempts)[1]).abs()
                    <= 4.5 * sd * (1.0 / 2000.0 + 1.0 / CALLS as f64).sqrt(),
            "{line}: {count} attempts"
        );
        let comparable = if !obeys_reset {
            usize::MAX
        } else if policy == "ky" {
            1
        } else {
            4
        };
        for (retry, measured) in waits
            .split_whitespace()
            .map(numbers)
            .enumerate()
            .take(comparable)
        {
            let [least, expected, greatest, n] = measured[..] else {
                panic!("{line}")
            };
            let mut ours: Vec<f64> = calls
                .iter()
                .filter_map(|times| Some(times.get(retry + 1)? - times[retry]))
                .collect();
            ours.sort_by(f64::total_cmp);
            let (mean, sd) = mean_and_sd(&ours);
            let error = 4.5 * sd * (1.0 / n + 1.0 / ours.len() as f64).sqrt() + 1e-5;
            assert!(
                (mean - expected).abs() <= error,
                "{policy} {case} retry {}: {mean}, not {expected}",
                retry + 1
            );
            // Two samples' extremes differ a little; google-api-core's deadline thins its late tails.
            let slack = (greatest - least) * if retry < 8 { 0.05 } else { 0.25 } + 1e-5;
            let ends = [ours[0] - least, ours[ours.len() - 1] - greatest];
            assert!(
                ends.iter().all(|gap| gap.abs() <= slack),
                "{policy} {case} retry {}: ends are off by {ends:?}",
                retry + 1
            );
        }
    }
}

#[test]
fn botocores_quota_pays_for_100_retries_after_429_and_35_after_503() {
    let scenario = "compare = 'botocore-standard'\nworkload = { kind = 'batch', calls = 2000 }\nserver.error_rate = 1";
    assert_eq!(
        means(scenario, &["server.error_status=429"], ["attempts"]),
        [2100.0]
    );
    assert_eq!(
        means(scenario, &["server.error_status=503"], ["attempts"]),
        [2035.0]
    );
}

#[test]
fn presets_that_were_only_read_make_their_documented_attempts() {
    for (policy, attempts, seconds) in [
        ("reqwest-retry", 4.0, 0.0..7.0),
        ("backon", 4.0, 7.0..7.001),
        ("grpc", 5.0, 1.2..1.8),
        ("envoy", 2.0, 0.0..0.025),
        ("polly", 4.0, 6.0..6.001),
        ("istio", 1.0, 0.0..0.001),
        ("go-redis", 4.0, 0.03..0.17),
        ("spring-retry", 3.0, 2.0..2.001),
        ("dotnet-standard", 4.0, 5.6..11.5),
        ("resilience4j", 3.0, 1.0..1.001),
        ("go-retryablehttp", 5.0, 15.0..15.001),
        ("client-go", 1.0, 0.0..0.001),
    ] {
        let [made, took] = means(
            &format!("compare = '{policy}'\nserver.error_rate = 1"),
            &[],
            ["attempts", "completion_s"],
        );
        assert!(
            made == attempts && seconds.contains(&took),
            "{policy}: {made} attempts in {took} s"
        );
    }
    let with_hint = "compare = 'client-go'\nserver = { error_rate = 1, retry_after = '2s' }";
    assert_eq!(
        means(with_hint, &[], ["attempts", "completion_s"]),
        [11.0, 20.0]
    );
    let [patience] = means(
        "compare = 'cenkalti-backoff'\nserver.error_rate = 1",
        &[],
        ["completion_s"],
    );
    assert!((810.0..900.0).contains(&patience));
}

#[test]
fn job_queues_wait_as_their_sources_say() {
    let failing =
        |policy: &str| format!("compare = '{policy}'\nhorizon = '30d'\nserver.error_rate = 1");
    let [attempts, took] = means(
        &failing("sidekiq"),
        &["trials=400"],
        ["attempts", "completion_s"],
    );
    let mean_wait = |count: f64| count.powi(4) + 15.0 + (10.0 * (count + 1.0) - 1.0) / 2.0;
    let expected: f64 = (0..25).map(f64::from).map(mean_wait).sum();
    assert_eq!(attempts, 26.0);
    // The jitter's sum has a standard deviation of 215 s.
    assert!((took - expected).abs() < 4.0 * 215.0 / 20.0, "{took}");

    // Waits of 1, 2, ... 64 s make 127 s, and eight of 100 s follow within the horizon.
    let [attempts] = means(&failing("temporal"), &["horizon=1000s"], ["attempts"]);
    assert_eq!(attempts, 1.0 + 7.0 + 8.0);
}

#[test]
fn octokit_sends_one_write_a_second_and_reads_at_once() {
    let took = |policy: &str, write: bool| {
        let scenario = format!(
            "compare = '{policy}'\nworkload = {{ calls = 20, write = {write} }}\nserver.service = '200ms'"
        );
        means(&scenario, &[], ["completion_s"])[0]
    };
    assert_eq!(took("octokit", true), 19.2);
    assert_eq!(took("octokit", false), 0.4);
}

#[test]
fn a_providers_plain_name_has_all_its_documented_limits() {
    // Stripe allows 25 a second for one endpoint. Docker Hub allows 100 pulls, and GitHub 900 points
    // a minute at 5 for a write.
    for (provider, admitted) in [("stripe", 25.0), ("docker-hub", 100.0), ("github", 180.0)] {
        let scenario = format!(
            "workload = {{ kind = 'batch', workers = 50, calls = 200, write = true }}
            server.use = '{provider}'
            policy.once.attempts = 1"
        );
        assert_eq!(means(&scenario, &[], ["succeeded"]), [admitted]);
    }
}

#[test]
fn explain_gives_waits_patience_and_warnings() {
    let sandbox = Sandbox::with(
        "workload = { clients = 100, calls = 200 }\nserver.limit.r = { burst = 20, rate = '10/s' }\n[policy]
        lost = { backoff = { base = '1s', cap = '8s', jitter.add = '1s', cap_after_jitter = true } }
        pods = { use = 'full-jitter', pace.rate = '100%' }
        nested = { attempts = 5, wraps = { attempts = 3, wraps = 'openai' } }",
    );
    let says = |line: &str, words: &[&str]| {
        let text = sandbox
            .ok(line)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            words.iter().all(|word| text.contains(word)),
            "{words:?} are not all in {text}"
        );
    };
    says(
        "explain openai --out o",
        &[
            "1 0.375 s 0.438 s 0.5 s",
            "2 0.75 s 0.875 s 1 s",
            "1.3 s on average",
        ],
    );
    says(
        "explain s.toml",
        &[
            "from retry 4 every wait is exactly 8s",
            "add up to 1,000/s",
            "5 × 3 × 3 = 45",
            "18.0 s to get through limit `r`",
        ],
    );
    says(
        "explain herd --policy openai",
        &["a call gives up after waiting about"],
    );
    says(
        "explain short-lived-budget --clients 1000 --set policy.with-budget.budget.scope=client",
        &["budget never binds"],
    );
    assert!(sandbox.read("o/waits.svg").contains("openai"));
}

#[test]
fn presets_retry_failed_connections_as_their_libraries_did() {
    let down = "server.fault.down = { kind = 'restart', from = 0, to = '20d' }";
    let resets = "server = { service = '1s', fault.crash = { kind = 'restart', from = '500ms', to = '501ms' } }";
    for (policy, connects, is_reset_retried) in [
        ("aws-js", 3.0, true),
        ("botocore-standard", 3.0, true),
        ("botocore-legacy", 5.0, true),
        ("urllib3", 4.0, true),
        ("got", 3.0, true),
        ("ky", 3.0, true),
        ("google-genai", 5.0, false),
        ("axios-retry", 4.0, true),
        ("azure-core", 4.0, true),
        ("pygithub", 11.0, true),
        ("octokit", 4.0, true),
        ("langchain", 7.0, true),
        ("p-retry", 11.0, true),
        ("cockatiel", 4.0, true),
        ("node-postgres", 1.0, false),
        ("sqlalchemy", 1.0, false),
        ("go-database-sql", 1.0, false),
    ] {
        assert_eq!(
            means(
                &format!("compare = '{policy}'\n{down}"),
                &[],
                ["status_connect"]
            ),
            [connects],
            "{policy}"
        );
        let [attempts] = means(
            &format!("trials = 1\ncompare = '{policy}'\n{resets}"),
            &[],
            ["attempts"],
        );
        assert_eq!(attempts > 1.0, is_reset_retried, "{policy}");
    }
}

#[test]
fn presets_back_off_from_a_refusing_server_as_their_libraries_did() {
    // The mean time before each try, measured against a server that refuses. Socket.IO's jitter falls in bands, which adds 2%.
    for (policy, measured) in [
        ("p-retry", &[0.0, 1.0, 2.0, 4.0, 8.0, 16.0][..]),
        ("cockatiel", &[0.0, 0.110, 0.147, 0.263]),
        ("socket-io", &[1.023, 2.052, 3.923, 4.966, 5.0]),
        ("paho-mqtt", &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]),
        ("grpc-reconnect", &[0.0, 0.986, 1.618, 2.515, 4.183, 6.567]),
    ] {
        let text = "horizon = '64s'\nworkload.clients = 1500\nserver.fault.down = { kind = 'restart', from = 0, to = '1h' }";
        let mut sums = vec![0.0; measured.len()];
        for event in Sandbox::with(text).trace(&format!("--policy {policy}")) {
            if let Some(sum) = event["attempt"]
                .as_u64()
                .and_then(|ordinal| sums.get_mut(ordinal as usize - 1))
            {
                *sum += event["start_s"].as_f64().unwrap() / 1500.0;
            }
        }
        for (index, expected) in measured.iter().enumerate() {
            let wait = sums[index] - index.checked_sub(1).map_or(0.0, |before| sums[before]);
            assert!(
                (wait - expected).abs() <= 0.05 * expected + 1e-3,
                "{policy}: {wait} against {expected}"
            );
        }
    }
}

#[test]
fn pool_presets_open_and_keep_as_many_connections_as_their_libraries_did() {
    let text = "trials = 1\nworkload = { kind = 'periodic', every = '45s', duration = '50s', clients = 1 }\nserver.service = '1s'";
    let herd = "trials = 1\nworkload.calls = 200\nserver.service = '40s'";
    for (policy, at_once, refused) in [
        ("hikaricp", 10.0, 190.0),
        ("node-postgres", 10.0, 0.0),
        ("sqlalchemy", 15.0, 185.0),
        ("go-database-sql", 200.0, 0.0),
    ] {
        let compare = format!("compare = '{policy}'\n");
        assert_eq!(
            means(
                &(compare.clone() + herd),
                &[],
                ["connections_max", "status_refused"]
            ),
            [at_once, refused],
            "{policy}"
        );
        let [opened] = means(&(compare + text), &[], ["connections_opened"]);
        let expected = match policy {
            "hikaricp" => 0.0,
            "node-postgres" => 2.0,
            _ => 1.0,
        };
        assert_eq!(opened, expected, "{policy}");
    }
}
