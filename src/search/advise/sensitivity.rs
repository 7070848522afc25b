//! The scenario as it would be if a guess in it were wrong.

use serde_json::{Value, json};

use crate::scenario::{Point, key_of};
use crate::search::subject::{Case, Subject};
use crate::units::Unit;

/// Variations on `case`: for each kind of thing that was assumed rather than given, one that is less kind.
pub(super) fn worse_cases(subject: &Subject, case: &Case) -> Vec<Case> {
    let server = &case.document.server;
    let is_assumed = |key: &str| case.document.assumed.contains_key(key);
    let is_left_open =
        |key: &str| is_assumed(&key_of(["server", key])) || !subject.plan.server_gives(key);
    let mut smaller = Point::new();
    let mut windows = Point::new();
    for (name, limit) in &server.limit {
        let (Some((burst, _)), Some(window)) = (limit.rule.bucket(), limit.rule.window()) else {
            continue;
        };
        let key = |key: &str| key_of(["server", "limit", name, key]);
        let is_guess = |own: &str| is_assumed(&key(own)) || is_assumed("server.use");
        // A burst that is smaller than a call would admit nothing, whatever the policy.
        let unit = subject
            .model
            .server()
            .limit
            .get(name)
            .map_or(Unit::REQUESTS, |bound| bound.unit_index);
        let least = (8.0 * subject.model.groups[0].mean_cost(unit)) as u64;
        let small = (burst / 6).max(least);
        if is_guess("burst") && small < burst && window.as_secs() <= 3600.0 {
            smaller.insert(key("burst"), small.into());
        }
        if is_guess("kind") {
            windows.insert(
                key_of(["server", "limit", name]),
                json!({
                    "kind": "fixed-window",
                    "limit": burst,
                    "window": window,
                    "start": "random",
                }),
            );
        }
    }
    let if_open = |key: &str, value: Value| {
        Point::from_iter(
            (is_left_open(key) && !server.limit.is_empty())
                .then(|| (key_of(["server", key]), value)),
        )
    };
    let worse_cases = [
        ("a smaller burst", smaller),
        ("a window in place of a bucket", windows),
        (
            "20 to 100 ms of latency",
            if_open("latency", json!({ "uniform": ["20ms", "100ms"] })),
        ),
        (
            "calls that take 2 s",
            Point::from_iter(
                is_assumed("server.service").then(|| ("server.service".into(), json!("2s"))),
            ),
        ),
        ("no Retry-After", if_open("retry_after", json!("none"))),
    ];
    let worse_case = |(label, overrides): (&str, Point)| {
        let point: Point = case.point.clone().into_iter().chain(overrides).collect();
        // One that other settings contradict is no possibility.
        let document = subject.plan.at(&point).ok()?;
        subject.plan.outline(&document, &point).ok()?;
        Some(Case {
            label: label.to_owned(),
            point,
            document,
        })
    };
    worse_cases
        .into_iter()
        .filter(|(_, overrides)| !overrides.is_empty())
        .filter_map(worse_case)
        .collect()
}
