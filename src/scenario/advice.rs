//! Warnings: settings that are valid, but can have no effect or are likely to mislead.

use super::{Document, Floor};
use crate::policy::{DeadlineCheck, Hint, HintSource, PaceRate};
use crate::server::{self, Effect, Form};
use crate::settings::Problem;
use crate::trial::{Layer, Model, Section};
use crate::units::{Scope, Unit};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Warning {
    pub text: String,
    /// It says that a setting does nothing, which in a sweep matters only if it holds at every point.
    pub idle: bool,
}

const NO_EFFECT: &str = "has no effect";

fn warning(
    path: &[&str],
    Problem {
        path: keys,
        message,
        ..
    }: Problem,
) -> Warning {
    let keys: Vec<&str> = path
        .iter()
        .copied()
        .chain(keys.iter().map(String::as_str))
        .collect();
    Warning {
        idle: message.contains(NO_EFFECT),
        text: format!("{}: {message}", keys.join(".")),
    }
}

/// The warnings for `model`, the row of `policy` in `document`.
pub(crate) fn inspect(document: &Document, policy: &str, model: &Model) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let called: Vec<&String> = document
        .servers()
        .flat_map(|(_, server)| server.depends_on.iter())
        .collect();
    for (path, server) in document.servers() {
        warnings.extend(
            server
                .doubts()
                .into_iter()
                .map(|doubt| warning(&path, doubt)),
        );
        for (name, _) in server
            .fault
            .iter()
            .filter(|(_, fault)| fault.from > model.horizon)
        {
            warnings.push(warning(
                &path,
                Problem::at(name, format!("{NO_EFFECT}: it begins after the `horizon`"))
                    .under("fault"),
            ));
        }
        if path.len() > 1 && !called.iter().any(|name| *name == path[1]) {
            warnings.push(warning(
                &path,
                format!("{NO_EFFECT}: no `depends_on` names it").into(),
            ));
        }
    }
    for (index, (path, _)) in document.groups().enumerate() {
        warnings.extend(
            of_group(model, index)
                .into_iter()
                .map(|doubt| warning(&path, doubt)),
        );
        let mut policy_path = if index == 0 {
            vec!["policy", policy]
        } else {
            [&path[..], &["policy"]].concat()
        };
        for layer in model.stack(model.groups[index].layer) {
            warnings.extend(
                of_layer(model, layer)
                    .into_iter()
                    .map(|doubt| warning(&policy_path, doubt)),
            );
            policy_path.push("wraps");
        }
    }
    let stack = || model.stack(model.groups[0].layer);
    let drops = model
        .server()
        .fault
        .values()
        .any(|fault| matches!(fault.effect, Effect::Drop(_)));
    if drops
        && stack().all(|layer| {
            layer.policy.timeout.is_none()
                && layer.policy.hard_deadline().is_none()
                && layer.policy.hedge.is_none()
        })
    {
        warnings.push(warning(
            &["policy", policy],
            "has no `timeout`, so a dropped attempt waits until the horizon".into(),
        ));
    }
    if let Some(floor) = Floor::of(model)
        .filter(|floor| floor.seconds.is_finite() && floor.seconds > model.horizon.as_secs())
    {
        warnings.push(warning(
            &["horizon"],
            format!(
                "is too short for {} to let every call through, under any policy",
                floor.cause
            )
            .into(),
        ));
    }
    if model.trigger().is_none() && document.recovery != Default::default() {
        warnings.push(warning(
            &["recovery"],
            format!("{NO_EFFECT}: there is no fault or phase").into(),
        ));
    }
    warnings
}

fn of_group(model: &Model, index: usize) -> Vec<Problem> {
    let workload = &model.groups[index].workload;
    let servers = || model.nodes.iter().map(|node| &node.settings);
    let mut doubts = Vec::new();
    for unit in workload.cost.keys() {
        let limited = servers()
            .flat_map(|server| server.limit.values())
            .any(|limit| limit.unit == *unit);
        let paced = model
            .layers
            .iter()
            .flat_map(|layer| &layer.pacers)
            .any(|pacer| pacer.unit != Unit::REQUESTS);
        if !limited && !paced {
            doubts.push(
                Problem::at(
                    unit,
                    format!("{NO_EFFECT}: no limit has `unit = \"{unit}\"`"),
                )
                .under("cost"),
            );
        }
    }
    let overloads = servers().any(|server| server.workers.is_some() || !server.slowdown.is_zero());
    let times_out = model
        .layers
        .iter()
        .any(|layer| layer.policy.timeout.is_some());
    if index == 0
        && workload.pattern.think().is_some()
        && overloads
        && (times_out || model.trigger().is_some())
    {
        doubts.push("a closed loop slows down with the server, so it may be hiding a collapse; try `kind = \"poisson\"`".into());
    }
    if let (Some(duration), Some(trigger)) = (workload.pattern.duration(), model.trigger())
        && trigger.end.as_f64() > 0.9 * duration.as_f64()
    {
        doubts.push(
            "a fault or phase reaches into the last tenth of `duration`, where collapse is judged"
                .into(),
        );
    }
    if workload.recorded().is_some_and(|calls| !calls.0.has_calls) {
        doubts.push("the log has no call ids, so any retries in it are replayed as new calls; name one with `columns.call`".into());
    }
    doubts
}

fn of_layer(model: &Model, layer: &Layer) -> Vec<Problem> {
    let Section::Group(group) = layer.section else {
        return Vec::new();
    };
    let policy = &layer.policy;
    let server = model.server();
    let alone = model.groups[group].workload.is_one_call_each()
        && model.groups[group].workload.client_count() > 1;
    let each_alone = "each client makes one call; try `scope = \"shared\"`";
    let mirrors = policy
        .pace
        .iter()
        .any(|pace| matches!(pace.rate, PaceRate::Mirror(_)));
    let is_innermost = !layer.wraps_next;
    // A preset's blocks come as a set, so only those that change its character are worth a warning.
    let own = policy.description.is_none();
    let idle = [
        (
            alone && policy.pace.iter().any(|pace| pace.scope == Scope::Client),
            "pace",
            " on first tries",
            each_alone,
        ),
        (
            mirrors && layer.pacers.is_empty(),
            "pace",
            "",
            "the server has no rate limit to mirror",
        ),
        (
            own && alone && policy.concurrency.is_some() && policy.hedge.is_none(),
            "concurrency",
            "",
            "each client makes one call",
        ),
        (
            alone
                && policy
                    .pause
                    .as_ref()
                    .is_some_and(|pause| pause.scope == Scope::Client),
            "pause",
            "",
            each_alone,
        ),
        (
            own && policy
                .hint
                .as_ref()
                .is_some_and(|hint| finds_nothing(hint, server)),
            "hint",
            "",
            "the server sends none that it reads",
        ),
        (
            own && policy.attempts.0 == 1 && policy.backoff.is_some() && is_innermost,
            "backoff",
            "",
            "`attempts` is 1",
        ),
        (
            own && policy.attempts.0 == 1 && policy.budget.is_some(),
            "budget",
            "",
            "`attempts` is 1",
        ),
        (
            policy.hedge.is_some()
                && policy.overhead.is_none()
                && server.is_instant()
                && is_innermost,
            "hedge",
            "",
            "the server answers at once",
        ),
        (
            policy.deadline.is_none() && policy.deadline_check != DeadlineCheck::Early,
            "deadline_check",
            "",
            "there is no `deadline`",
        ),
        (
            policy
                .backoff
                .as_ref()
                .is_some_and(|backoff| backoff.is_always_capped()),
            "backoff.base",
            "",
            "`cap` is below it",
        ),
        (
            policy
                .hint
                .as_ref()
                .is_some_and(|hint| hint.lacks_its_max()),
            "hint.over_max",
            "",
            "there is no `max`",
        ),
        (
            policy
                .backoff
                .as_ref()
                .is_some_and(|backoff| backoff.cap_after_jitter && backoff.cap.is_none() && own),
            "backoff.cap_after_jitter",
            "",
            "there is no `cap`",
        ),
        (
            policy
                .adaptive
                .as_ref()
                .is_some_and(|adaptive| adaptive.method.needs_advertising())
                && server.advertise.is_none(),
            "adaptive",
            "",
            "the server has no `advertise`",
        ),
    ];
    let idle = idle.into_iter().filter(|(applies, ..)| *applies);
    idle.map(|(_, key, on, why)| Problem::at(key, format!("{NO_EFFECT}{on}: {why}")))
        .collect()
}

fn finds_nothing(hint: &Hint, server: &server::Settings) -> bool {
    let sends = |form| server.retry_after.form.contains(&form);
    let is_sent = |source: &HintSource| match source {
        HintSource::RetryAfter => [Form::Seconds, Form::Fractional, Form::Date]
            .into_iter()
            .any(sends),
        HintSource::RetryAfterMs => sends(Form::Milliseconds),
        HintSource::XAmzRetryAfter => sends(Form::Amz),
        HintSource::Body => sends(Form::Body),
        HintSource::Reset | HintSource::AnyReset => server.advertise.is_some(),
    };
    // Without a limit, the default `retry_after` is not a choice that the hint could be at odds with.
    let could_hint = !server.limit.is_empty() || !server.retry_after.is_sent();
    could_hint && hint.min_without.is_zero() && !hint.sources().iter().any(is_sent)
}
