//! Settings of a workload or a policy that are valid, but have no effect or are likely to mislead.

use super::diagnostic::{Code, Diagnostic};
use super::server::of_server;
use super::{configs, connections, fleet};
use crate::analysis::Floor;
use crate::logs::Log;
use crate::policy::{DeadlineCheck, Hint};
use crate::scenario::{Document, Plan};
use crate::server::{self, Effect};
use crate::trial::{Group, Layer, Model, Node};
use crate::units::{Nanos, Scope, Unit};

/// The warnings for `model`, the row of `policy` in `document`.
pub(super) fn of_settings(
    plan: &Plan,
    document: &Document,
    policy: &str,
    model: &Model,
) -> Vec<Diagnostic> {
    // These come first, so that a long list is not cut off before them.
    let mut warnings = configs::of_row(model);
    let mut warn = |table: &[&str], found: Vec<Diagnostic>| {
        warnings.extend(
            found
                .into_iter()
                .map(|diagnostic| diagnostic.under(&table.join("."))),
        );
    };
    for (node, (path, server)) in document.servers().enumerate() {
        warn(&path, of_server(&model.nodes[node]));
        warn(&path, fleet::of_node(model, &model.nodes[node]));
        warn(&path, connections::of_node(model, &model.nodes[node]));
        warn(&path, late_faults(server, model));
        if let ["service", name] = path[..]
            && !is_called(name, document)
            && !model.fallback_nodes.contains(&node)
        {
            warn(
                &["service"],
                vec![Diagnostic::no_effect(
                    name,
                    "no `depends_on` names it, nor the `fallback` of any compared policy",
                )],
            );
        }
    }
    for ((path, _), group) in document.groups().zip(&model.groups) {
        warn(&path, of_group(model, group));
        warn(&path, fleet::of_group(model, group));
        warn(&path, connections::of_group(model, group));
        warn(&path, masking_phases(model, group));
        let mut policy_path = if group.is_workload() {
            vec!["policy", policy]
        } else {
            [&path[..], &["policy"]].concat()
        };
        let table = policy_path.clone();
        let is_own = |key: &str| plan.authorship.has_chosen(&table, key);
        for layer in model
            .stack(group.layer)
            .filter(|_| group.layer >= model.driven_layers)
        {
            warn(&policy_path, of_layer(model, group, layer, &is_own));
            policy_path.push("wraps");
        }
    }
    warn(&[], of_row(document, policy, model));
    warnings
}

fn is_called(service: &str, document: &Document) -> bool {
    let mut called = document
        .servers()
        .flat_map(|(_, server)| server.depends_on.iter());
    called.any(|dependency| dependency.service == service)
}

fn late_faults(server: &server::ServerSettings, model: &Model) -> Vec<Diagnostic> {
    let duration = model.workload().pattern.duration().unwrap_or(Nanos::NEVER);
    let mut warnings = Vec::new();
    for (name, fault) in &server.fault {
        if fault.from > model.horizon {
            warnings
                .push(Diagnostic::no_effect(name, "it begins after the `horizon`").under("fault"));
        } else if fault.from >= duration {
            let message = "begins after the workload's `duration`, so it is no trigger, and only late attempts meet it";
            warnings.push(Diagnostic::new(Code::LateFault, name, message).under("fault"));
        }
    }
    warnings
}

/// Phases that end after a fault or a higher phase, and so hide how long recovery from that takes.
fn masking_phases(model: &Model, group: &Group) -> Vec<Diagnostic> {
    if !model.workload().is_open_loop() {
        return Vec::new();
    }
    let phases = group.workload.pattern.phases();
    let disturbances = model.disturbances();
    let mut warnings = Vec::new();
    for phase in phases.iter().filter(|phase| phase.trigger.is_none()) {
        let faults = disturbances.iter().filter(|other| other.is_fault);
        let faults = faults.map(|fault| (fault.name.as_str(), fault.time.end));
        let higher = phases
            .iter()
            .filter(|other| other.peak > phase.peak && other.trigger != Some(false));
        let higher = higher.map(|other| (other.name, other.time.end));
        if let Some((hidden, _)) = faults.chain(higher).find(|(_, end)| *end < phase.time.end) {
            let message = format!(
                "ends after `{hidden}`, so recovery is timed from its end; give it `trigger = false` if it \
                 only shapes traffic, or else `trigger = true`"
            );
            warnings
                .push(Diagnostic::new(Code::HiddenRecovery, phase.name, message).under("phase"));
        }
    }
    warnings
}

fn of_row(document: &Document, policy: &str, model: &Model) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let drops = model
        .server()
        .fault
        .values()
        .any(|fault| matches!(fault.effect, Effect::Drop(_)));
    let waits_for_ever = |layer: &Layer| {
        let policy = &layer.policy;
        policy.timeout.is_none() && policy.hard_deadline().is_none() && policy.hedge.is_none()
    };
    if drops && model.driven_layers == 0 && model.workload_stack().all(waits_for_ever) {
        let message = "has no `timeout`, so a dropped attempt waits until the horizon";
        warnings.push(Diagnostic::new(Code::NoTimeout, policy, message).under("policy"));
    }
    if let Some(floor) = Floor::of(model)
        && floor.seconds.is_finite()
        && floor.seconds > model.horizon.as_secs()
    {
        let message = format!(
            "is too short for {} to let every call through, under any policy; that takes at least {}",
            floor.cause,
            Nanos::from_secs_f64(floor.seconds).ceil_to(Nanos::SECOND)
        );
        warnings.push(Diagnostic::new(Code::ShortHorizon, "horizon", message));
    }
    for (name, period) in &model.periods {
        if !model.workload().is_closed_loop() && period.from > model.workload().pattern.last_start()
        {
            warnings.push(
                Diagnostic::new(Code::EmptyPeriod, name, "no call starts in it").under("period"),
            );
        }
    }
    if model.trigger().is_none() && document.recovery != Default::default() {
        warnings.push(Diagnostic::no_effect(
            "recovery",
            "there is no fault or phase",
        ));
    }
    warnings
}

fn of_group(model: &Model, group: &Group) -> Vec<Diagnostic> {
    let workload = &group.workload;
    let servers = || model.nodes.iter().map(|node| &node.rules);
    let mut warnings = Vec::new();
    let mut pacers = model.layers.iter().flat_map(|layer| &layer.pacers);
    let paces_a_cost = pacers.any(|pacer| pacer.unit != Unit::REQUESTS);
    for (index, unit) in (0..).map(Unit).zip(&model.units) {
        let is_read = servers().any(|server| server.reads(index));
        if workload.cost.contains_key(unit) && !is_read && !model.has_fallbacks() && !paces_a_cost {
            let why = format!("no limit has `unit = \"{unit}\"`");
            warnings.push(Diagnostic::no_effect(unit, &why).under("cost"));
        }
    }
    let overloads =
        servers().any(|server| server.work.workers.is_some() || !server.work.slowdown.is_zero());
    let times_out = model
        .layers
        .iter()
        .any(|layer| layer.policy.timeout.is_some());
    if group.is_workload()
        && workload.is_closed_loop()
        && !workload.is_polling()
        && overloads
        && (times_out || model.trigger().is_some())
    {
        warnings.push(Diagnostic::new(
            Code::ClosedLoop,
            "",
            "a closed loop slows down with the server, so it may be hiding a \
             collapse; try `kind = \"poisson\"`, or give it a `duration`",
        ));
    }
    if let (Some(duration), Some(trigger)) = (workload.pattern.duration(), model.trigger())
        && trigger.end.as_f64() > 0.9 * duration.as_f64()
    {
        warnings.push(Diagnostic::new(
            Code::LateFault,
            "",
            "a fault or phase reaches into the last tenth of `duration`, where collapse is judged",
        ));
    }
    let counts_by_key = model
        .server()
        .limit
        .values()
        .any(|limit| limit.scope == Scope::Key);
    if !group.is_workload() && counts_by_key && workload.same_keys.is_none() {
        warnings.push(Diagnostic::new(
            Code::SeparateKeys,
            "",
            "its keys differ from the workload's, so they share no limit that is per key; \
             set `same_keys = true` if they are the same, or else `same_keys = false`",
        ));
    }
    if let Some(calls) = workload.recorded() {
        warnings.extend(of_log(model, group, &calls.0));
    }
    warnings
}

fn of_log(model: &Model, group: &Group, log: &Log) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if !log.has_calls && log.reading.calls == log.reading.kept {
        warnings.push(Diagnostic::new(
            Code::NoCallIds,
            "",
            "the log has no call ids, so any retries in it are replayed as new \
             calls; name one with `columns.call`",
        ));
    }
    warnings.extend(
        log.reading
            .warnings
            .iter()
            .map(|warning| Diagnostic::new(Code::LogReading, "columns", warning)),
    );
    if let Some(named) = log.clients.filter(|_| group.workload.clients.0 > 1) {
        warnings.push(Diagnostic::no_effect(
            "clients",
            &format!("the log names its own, and has {named}"),
        ));
    }
    for unit in log
        .units
        .iter()
        .filter(|unit| group.workload.cost.contains_key(*unit))
    {
        warnings.push(
            Diagnostic::no_effect(unit, "`columns.cost` reads it from the log").under("cost"),
        );
    }
    if group.is_workload() && !log.reading.likely_costs.is_empty() {
        for (unit, amount) in model.default_costs_in_use() {
            let message = format!(
                "every call costs the default of {amount} {unit}, although the log has {}; name a column, or a sum such as \"a + b\", with `cost.{unit}`",
                log.reading.likely_costs.join(", ")
            );
            warnings.push(Diagnostic::new(Code::DefaultCost, "columns", message));
        }
    }
    warnings
}

/// A preset's blocks come as a set. So most warnings are only for a key that `is_own`: one that the user gave.
fn of_layer(
    model: &Model,
    group: &Group,
    layer: &Layer,
    is_own: &dyn Fn(&str) -> bool,
) -> Vec<Diagnostic> {
    const EACH_ALONE: &str = "each client makes one call; try `scope = \"shared\"`";
    let policy = &layer.policy;
    let server = model.server();
    let backoff = policy.backoff.as_ref();
    let calls_are_alone = group.workload.is_one_call_each() && group.workload.client_count() > 1;
    let mirrors = policy
        .pace
        .iter()
        .any(|pace| pace.mirrors() && !pace.writes_only);

    let mut warnings = Vec::new();
    if calls_are_alone
        && policy
            .pace
            .iter()
            .any(|pace| pace.scope == Scope::Client && !pace.retries_only && !pace.writes_only)
    {
        let message = format!("has no effect on first tries: {EACH_ALONE}");
        warnings.push(Diagnostic::new(Code::NoEffect, "pace", message));
    }
    let mut warn = |key: &str, why: &str| warnings.push(Diagnostic::no_effect(key, why));
    let mut limits = model
        .nodes
        .iter()
        .flat_map(|node| node.rules.limit.values());
    let bans_keys = server
        .ban
        .as_ref()
        .is_some_and(|ban| ban.scope == Scope::Key);
    if policy.rotate_keys.is_some() && !bans_keys && limits.all(|limit| limit.scope != Scope::Key) {
        warn(
            "rotate_keys",
            "no limit has `scope = \"key\"`, so all keys share each limit",
        );
    }
    if is_own("retry_elsewhere")
        && policy.retry_elsewhere
        && model
            .nodes
            .iter()
            .all(|node| node.rules.most_replicas() == 1)
    {
        warn("retry_elsewhere", "`replicas` is 1");
    }
    if is_own("retry_elsewhere") && policy.retry_elsewhere && policy.pool.is_some() {
        warn(
            "retry_elsewhere",
            "a pooled connection already leads to one replica, so only a retry that opens its own can avoid it",
        );
    }
    let has_estimate = policy.pace.iter().any(|pace| pace.estimate.is_some());
    if has_estimate && layer.pacers.iter().all(|pacer| pacer.estimate.is_none()) {
        warn(
            "pace.estimate",
            "the pacer counts only requests; give it a `unit`",
        );
    }
    if policy.most_attempts().0 == 1 && policy.pace.iter().any(|pace| pace.retries_only) {
        warn("pace", "it has `retries_only`, and `attempts` is 1");
    }
    if policy.rotate_keys.is_some() && layer.keys == 1 {
        warn("rotate_keys", "there is one key; set `workload.keys`");
    }
    if policy.retries_for_ever_before_falling_back() {
        let message = "the policy retries a 429 for ever, and falls back only when it gives up; set `attempts`";
        warn("fallback", message);
    }
    if mirrors && layer.pacers.is_empty() {
        warn("pace", "the server has no rate limit to mirror");
    }
    let has_own_semaphore = policy
        .semaphore()
        .is_some_and(|semaphore| semaphore.scope == Scope::Client);
    if is_own("concurrency") && calls_are_alone && has_own_semaphore && policy.hedge.is_none() {
        warn("concurrency", EACH_ALONE);
    }
    if calls_are_alone
        && policy
            .pause
            .as_ref()
            .is_some_and(|pause| pause.scope == Scope::Client)
    {
        warn("pause", EACH_ALONE);
    }
    if is_own("hint")
        && policy
            .hint
            .as_ref()
            .is_some_and(|hint| finds_nothing(hint, &model.nodes[0]))
    {
        warn("hint", "the server sends none that it reads");
    }
    if is_own("backoff") && policy.most_attempts().0 == 1 && backoff.is_some() && !layer.wraps_next
    {
        warn("backoff", "`attempts` is 1");
    }
    if is_own("budget") && policy.most_attempts().0 == 1 && policy.budget.is_some() {
        warn("budget", "`attempts` is 1");
    }
    if policy.hedge.is_some()
        && policy.overhead.is_none()
        && server.is_instant()
        && !layer.wraps_next
    {
        warn("hedge", "the server answers at once");
    }
    if is_own("deadline_check")
        && policy.deadline.is_none()
        && policy.deadline_check != DeadlineCheck::Early
    {
        warn("deadline_check", "there is no `deadline`");
    }
    if backoff.is_some_and(|backoff| backoff.is_always_capped()) {
        warn("backoff.base", "`cap` is below it");
    }
    for name in backoff
        .iter()
        .flat_map(|backoff| backoff.unused_parameters())
    {
        warn(
            &format!("backoff.params.{name}"),
            "the formula does not use it",
        );
    }
    if policy.leaves_hints_to_a_formula() && policy.hint.as_ref().is_some_and(Hint::shapes_the_wait)
    {
        warn(
            "hint",
            "the formula names the hint, so this block says only where to find one",
        );
    }
    if is_own("hint.over_max") && policy.hint.as_ref().is_some_and(Hint::lacks_its_max) {
        warn("hint.over_max", "there is no `max`");
    }
    if is_own("backoff.cap_after_jitter")
        && backoff.is_some_and(|backoff| backoff.cap_after_jitter && backoff.cap.is_none())
    {
        warn("backoff.cap_after_jitter", "there is no `cap`");
    }
    if server.answers.advertise.is_none()
        && policy
            .adaptive
            .as_ref()
            .is_some_and(|adaptive| adaptive.method.needs_advertising())
    {
        warn("adaptive", "the server has no `advertise`");
    }
    let of_budget = policy
        .budget
        .as_ref()
        .and_then(|budget| budget.rule.reserve_unlike_grpcs());
    warnings.extend(
        of_budget.map(|message| Diagnostic::new(Code::ThrottleReserve, "budget.reserve", message)),
    );
    warnings
}

fn finds_nothing(hint: &Hint, node: &Node) -> bool {
    let server = &node.rules;
    // Without a limit, the default `retry_after` is not a choice that the hint could be at odds with.
    let could_hint = !server.limit.is_empty() || !server.answers.retry_after.is_sent();
    could_hint && hint.min_without.is_zero() && !node.can_send(hint)
}
