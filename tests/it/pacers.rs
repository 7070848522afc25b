//! Pacers that are windows, hold only retries, are jittered, or give up.

use proptest::prelude::*;

use crate::support::{Sandbox, means, seeded};

#[test]
fn a_window_lets_its_calls_go_together() {
    for kind in ["fixed-window", "sliding-log"] {
        let text = format!(
            "workload.calls = 170\npolicy.p.pace = {{ kind = '{kind}', limit = 40, window = '60s' }}"
        );
        let expected: Vec<f64> = (0..170).map(|call| f64::from(call / 40 * 60)).collect();
        assert_eq!(Sandbox::with(&text).times_sent(""), expected);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn windows_agree_with_a_naive_model(seed in 0..1000u32, limit in 1..6usize, slides: bool) {
        let text = format!("seed = {seed}\nworkload = {{ kind = 'poisson', rate = '1/s', duration = '1m' }}\n[policy.p]\nattempts = 1\n");
        let arrivals = Sandbox::with(&text).times_sent("");
        let mut expected: Vec<f64> = Vec::new();
        for arrival in arrivals {
            let mut time = arrival.max(expected.last().copied().unwrap_or(0.0));
            if let Some(earlier) = expected.len().checked_sub(limit).map(|place| expected[place]) {
                let room_at = if slides { earlier + 4.0 } else { (earlier / 4.0).floor() * 4.0 + 4.0 };
                time = time.max(room_at);
            }
            expected.push(time);
        }

        let kind = if slides { "sliding-log" } else { "fixed-window" };
        let paced = format!("{text}pace = {{ kind = '{kind}', limit = {limit}, window = '4s' }}");
        let sent = Sandbox::with(&paced).times_sent("");
        prop_assert_eq!(sent.len(), expected.len());
        for (sent, expected) in sent.iter().zip(expected) {
            prop_assert!((sent - expected).abs() < 1e-6, "{sent} is not {expected}");
        }
    }
}

#[test]
fn a_cost_past_the_limit_takes_a_window_to_itself() {
    let text = "workload = { calls = 3, cost.t = 50 }
        policy.p.pace = { kind = 'fixed-window', unit = 't', limit = 40, window = '10s' }";
    assert_eq!(Sandbox::with(text).times_sent(""), [0.0, 10.0, 20.0]);
}

#[test]
fn first_tries_do_not_pay_a_pacer_of_retries() {
    let queue = "workload.calls = 5000
        server.service = '1ms'
        policy.p = { concurrency = 1, backoff.base = '5ms', pace = { rate = '10 QPS', burst = 100 } }";
    assert_eq!(means(queue, &[], ["completion_s"]), [490.001]);
    assert_eq!(
        means(
            queue,
            &["policy.p.pace.retries_only=true"],
            ["completion_s"]
        ),
        [5.0]
    );
}

#[test]
fn a_waiting_retry_holds_up_no_first_try() {
    let text = "workload = { kind = 'periodic', every = '1s', duration = '4s' }
        server.error_rate = 1
        policy.p = { attempts = 2, concurrency = 9, pace = { rate = '1/10s', retries_only = true } }";
    let sent = Sandbox::with(text).times_sent("");
    let since_first: Vec<f64> = sent.iter().map(|time| (time - sent[0]).round()).collect();
    assert_eq!(since_first, [0.0, 0.0, 1.0, 2.0, 3.0, 10.0, 20.0, 30.0]);
}

#[test]
fn a_call_gives_up_after_the_longest_wait() {
    let text = "workload.calls = 10\npolicy.p.pace = { rate = '1/s', max_wait = '5s' }";
    let [succeeded, attempts, gave_up_after] =
        means(text, &[], ["succeeded", "attempts", "give_up_s"]);
    assert_eq!([succeeded, attempts], [6.0, 6.0]);
    assert!((gave_up_after - 5.0).abs() < 1e-6);
    assert_eq!(
        means(text, &["policy.p.pace.max_wait=0s"], ["succeeded"]),
        [1.0]
    );
    Sandbox::with(text).says("trace s.toml --call 9", &["max_wait"]);
}

#[test]
fn each_attempt_has_its_own_longest_wait() {
    let text = "workload.calls = 1
        server.error_rate = 1
        policy.p = { attempts = 9, pace = { rate = '1/s', max_wait = '1500ms' } }";
    assert_eq!(means(text, &[], ["attempts", "completion_s"]), [9.0, 8.0]);
}

fn gaps(pace: &str) -> Vec<f64> {
    let sent =
        Sandbox::with(&format!("workload.calls = 2001\npolicy.p.pace = {pace}")).times_sent("");
    sent.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn added_jitter_is_uniform_on_each_gap() {
    let gaps = gaps("{ rate = '1/s', jitter.add = '1s' }");
    assert!(gaps.iter().all(|gap| (0.999..2.001).contains(gap)));
    for quarter in [1.25, 1.5, 1.75] {
        let below = gaps.iter().filter(|gap| **gap < quarter).count() as f64 / 2000.0;
        assert!(
            (below - (quarter - 1.0)).abs() < 4.0 * (0.25f64 / 2000.0).sqrt(),
            "{below}"
        );
    }
}

#[test]
fn a_bucket_that_lets_attempts_go_early_keeps_its_rate() {
    let gaps = gaps("{ rate = '1/s', jitter = 'equal' }");
    assert!(gaps.iter().any(|gap| *gap < 0.8));
    // Each wait is at least half of what is owed, so the debt stays under one token.
    assert!((1999.0..=2000.0).contains(&gaps.iter().sum::<f64>()));
    let window =
        "policy.p.pace = { kind = 'sliding-log', limit = 1, window = '1s', jitter = 'full' }";
    Sandbox::with(window).refuses("run s.toml", &["pace.jitter", "cannot open early"]);
}
