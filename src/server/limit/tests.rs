//! Every kind of limit against a naive model that keeps its whole history.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::settings::read;
use crate::units::Counter;
use crate::units::Nanos;

/// Charges so far, as (time in ns, cost, whether it was admitted).
type History = [(u64, u64, bool)];

fn counter(settings: &Value) -> Box<dyn Counter> {
    read::<LimitKind>(settings).unwrap().counter(0)
}

/// Replays a bucket one nanosecond at a time, in `period`ths of a token.
fn naive_bucket(
    history: &History,
    now: u64,
    burst: u64,
    count: u64,
    period: u64,
    step: u64,
    initial: u64,
) -> u64 {
    let mut level = initial * period;
    for tick in 0..=now {
        if tick > 0 && tick % step == 0 {
            level = (level + count * step).min(burst * period);
        }
        for (_, cost, _) in history.iter().filter(|charge| charge.0 == tick) {
            level = level.saturating_sub(cost * period);
        }
    }
    level / period
}

fn used(history: &History, within: impl Fn(u64) -> bool) -> u64 {
    history
        .iter()
        .filter(|charge| within(charge.0))
        .map(|charge| charge.1)
        .sum()
}

/// Drives a counter and its naive twin, which answers "does `cost` pass at `now`?".
fn agree(
    settings: &Value,
    steps: &[(u64, u64)],
    count_rejected: bool,
    passes: impl Fn(&History, u64, u64) -> bool,
) -> Result<(), TestCaseError> {
    let size = read::<LimitKind>(settings).unwrap().size();
    let mut real = counter(settings);
    let mut history = Vec::new();
    let mut now = 0;
    for (gap, cost) in steps.iter().map(|(gap, cost)| (gap, 1 + cost % size)) {
        now += gap;
        let admitted = real.admits(Nanos(now), cost);
        prop_assert_eq!(
            admitted,
            passes(&history, now, cost),
            "{} at {}",
            settings,
            now
        );
        if admitted {
            real.charge(Nanos(now), cost);
        } else if count_rejected {
            real.charge_rejected(Nanos(now), cost);
        }
        if admitted || count_rejected {
            history.push((now, cost, admitted));
        }
        if !admitted && let Some(Nanos(wait)) = real.wait(Nanos(now), cost) {
            prop_assert!(
                passes(&history, now + wait, cost),
                "{} waits too little at {}",
                settings,
                now
            );
            prop_assert!(
                !passes(&history, now + wait - 1, cost),
                "{} waits too long at {}",
                settings,
                now
            );
        }
    }
    Ok(())
}

fn steps() -> impl Strategy<Value = Vec<(u64, u64)>> {
    prop::collection::vec(
        (
            prop_oneof![Just(0), 0..4u64, 0..40u64],
            prop_oneof![Just(0), 0..9u64],
        ),
        1..50,
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn buckets(burst in 1..9u64, count in 1..8u64, period in 1..40u64, step in 1..9u64, empty in 0..9u64, counting: bool, steps in steps()) {
        let rate = format!("{count}/{period}ns");
        let initial = burst.saturating_sub(empty);
        for (settings, step, initial) in [
            (json!({ "burst": burst, "rate": rate }), 1, burst),
            (json!({ "kind": "leaky-bucket", "burst": burst, "rate": rate }), 1, burst),
            (json!({ "burst": burst, "rate": rate, "initial": initial, "refill_every": format!("{step}ns") }), step, initial),
        ] {
            agree(&settings, &steps, counting, |history, now, cost| {
                naive_bucket(history, now, burst, count, period, step, initial) >= cost
            })?;
        }
    }

    #[test]
    fn windows(limit in 1..9u64, window in 1..40u64, counting: bool, steps in steps()) {
        let kind = |kind: &str| json!({ "kind": kind, "limit": limit, "window": format!("{window}ns") });
        agree(&kind("fixed-window"), &steps, counting, |history, now, cost| {
            used(history, |then| then / window == now / window) + cost <= limit
        })?;
        let mut from_first = kind("fixed-window");
        from_first["start"] = "first".into();
        agree(&from_first, &steps, counting, |history, now, cost| {
            let times = history.iter().map(|charge| charge.0).chain([now]);
            let start = times.reduce(|start, then| if then >= start + window { then } else { start }).unwrap();
            used(history, |then| then >= start) + cost <= limit
        })?;
        agree(&kind("sliding-log"), &steps, counting, |history, now, cost| {
            used(history, |then| then + window > now) + cost <= limit
        })?;
        agree(&kind("sliding-counter"), &steps, counting, |history, now, cost| {
            let previous = used(history, |then| then / window + 1 == now / window);
            let current = used(history, |then| then / window == now / window);
            previous * (window - now % window) + (current + cost) * window <= limit * window
        })?;
        agree(&json!({ "kind": "quota", "limit": limit }), &steps, counting, |history, _, cost| {
            used(history, |_| true) + cost <= limit
        })?;
    }

    /// A window that has refunded a charge acts as if that charge had been smaller all along.
    #[test]
    fn a_refund_shrinks_its_own_charge(limit in 1..9u64, window in 1..40u64, steps in steps()) {
        for kind in ["fixed-window", "sliding-log", "sliding-counter"] {
            let settings = json!({ "kind": kind, "limit": limit, "window": format!("{window}ns") });
            let mut real = counter(&settings);
            let mut charges: Vec<(u64, u64)> = Vec::new();
            let mut now = 0;
            for (gap, amount) in &steps {
                now += gap;
                if let Some(charge) = charges.iter_mut().rev().nth(*gap as usize % 3).filter(|_| amount % 2 == 1) {
                    let refund = charge.1.min(*amount);
                    real.refund(Nanos(now), Nanos(charge.0), refund);
                    charge.1 -= refund;
                } else {
                    real.charge(Nanos(now), *amount);
                    charges.push((now, *amount));
                }
                let mut naive = counter(&settings);
                for (time, amount) in &charges {
                    naive.charge(Nanos(*time), *amount);
                }
                prop_assert_eq!(real.remaining(Nanos(now)), naive.remaining(Nanos(now)), "{} at {}", kind, now);
            }
        }
    }

    #[test]
    fn concurrency_counts_what_is_in_progress(limit in 1..9u64, steps in steps()) {
        let mut real = counter(&json!({ "kind": "concurrency", "limit": limit }));
        let mut inside = Vec::new();
        for (leave, cost) in steps {
            if leave % 2 == 1 && let Some(cost) = inside.pop() {
                real.release(cost);
            }
            let fits = inside.iter().sum::<u64>() + cost <= limit;
            prop_assert_eq!(real.admits(Nanos::ZERO, cost), fits);
            if fits {
                real.charge(Nanos::ZERO, cost);
                inside.push(cost);
            }
        }
    }

    #[test]
    fn no_interval_admits_more_than_burst_plus_refill(burst in 1..9u64, count in 1..8u64, period in 1..40u64, steps in steps()) {
        let rate = format!("{count}/{period}ns");
        let mut bucket = counter(&json!({ "kind": "leaky-bucket", "burst": burst, "rate": rate }));
        let mut now = 0;
        let mut admitted = Vec::new();
        for (gap, _) in steps {
            now += gap;
            if bucket.admits(Nanos(now), 1) {
                admitted.push((now, now + bucket.charge(Nanos(now), 1).0));
            }
        }
        for (first, (arrived, left)) in admitted.iter().enumerate() {
            for (between, (last_arrived, last_left)) in (0u64..).zip(&admitted[first..]) {
                prop_assert!((between + 1) * period <= burst * period + count * (last_arrived - arrived));
                // What leaks out has no burst, but for the rounding to a nanosecond.
                prop_assert!(between * period <= count * (last_left - left + 1));
            }
        }
    }
}

#[test]
fn a_token_bucket_gives_the_wait_of_a_real_openai_error() {
    let mut bucket = counter(&json!({ "burst": 10_000, "rate": "10000/min" }));
    bucket.charge(Nanos::ZERO, 8_554);
    assert_eq!(bucket.wait(Nanos::ZERO, 3_082), Some(Nanos(9_816_000_000)));
}

#[test]
fn a_sliding_counter_estimates_as_cloudflare_describes() {
    // Costs are doubled so that the estimate of 49.5 is a whole number.
    let mut windows =
        counter(&json!({ "kind": "sliding-counter", "limit": 2 * 50, "window": "1m" }));
    windows.charge(Nanos::secs(30), 2 * 42);
    windows.charge(Nanos::secs(70), 2 * 18);
    assert_eq!(50.0 - windows.remaining(Nanos::secs(75)) as f64 / 2.0, 49.5);
}

#[test]
fn three_a_second_does_not_drift() {
    let mut bucket = counter(&json!({ "burst": 2, "rate": "3/s", "initial": 0 }));
    let mut now = Nanos::ZERO;
    for _ in 0..300_000 {
        now += bucket.wait(now, 1).unwrap();
        bucket.charge(now, 1);
    }
    assert_eq!(now, Nanos::secs(100_000));
}
