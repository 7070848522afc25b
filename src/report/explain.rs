//! What a policy does, worked out from its settings without a trial.

use super::charts;
use super::folder::Folder;
use super::page::{Block, Fact, Grid, Page};
use super::server::describe;
use crate::error::Result;
use crate::policy::{Attempts, Policy};
use crate::scenario::Floor;
use crate::study::{Patience, Waits};
use crate::trial::MetricUnit;
use crate::trial::{Layer, Model};
use crate::units::Unit;

const RETRIES_SHOWN: usize = 10;

type Facts = Vec<Fact>;

/// Explains each named model's policy. `has_scenario` says whether their server and workload mean anything.
pub(crate) fn page(title: &str, models: &[(String, Model)], has_scenario: bool) -> Page {
    let mut page = Page::default();
    if let (true, Some((_, model))) = (has_scenario, models.first()) {
        page.title = title.to_owned();
        page.push(Block::Facts(vec![
            Fact::new("Workload", model.workload().describe()),
            Fact::new("Server", describe(model.server())),
            Fact::new("Binds first", binding(model)),
        ]));
    }
    for (name, model) in models {
        let stack: Vec<&Layer> = model.stack(model.groups[0].layer).collect();
        for layer in &stack {
            let heading = if layer.depth == 0 {
                name.clone()
            } else {
                format!("{name}, inner layer {}", layer.depth)
            };
            page.push(Block::Heading(heading));
            page.push(Block::Text(
                layer
                    .policy
                    .description
                    .clone()
                    .unwrap_or_default()
                    .trim()
                    .to_owned(),
            ));
            page.push(Block::Facts(rules(layer, model)));
            page.push(Block::Grid(waits(&layer.policy)));
        }
        let patience = Patience::of(&stack.iter().map(|layer| &layer.policy).collect::<Vec<_>>());
        let warnings = stack.iter().flat_map(|layer| about_backoff(&layer.policy));
        let warnings = warnings.chain(
            has_scenario
                .then(|| against_server(model, &stack, patience))
                .into_iter()
                .flatten(),
        );
        page.push(Block::Facts(
            totals(&stack, patience)
                .into_iter()
                .chain(warnings.map(|text| Fact::new("Warning", text)))
                .collect(),
        ));
    }
    page
}

pub(crate) fn stage(models: &[(String, Model)], page: &Page, folder: &mut Folder) -> Result {
    let curve = |(name, model): &(String, Model)| {
        (
            name.clone(),
            Waits::of(&model.layers[0].policy)
                .0
                .into_iter()
                .take(RETRIES_SHOWN)
                .collect(),
        )
    };
    let chart = [charts::waits(&models.iter().map(curve).collect::<Vec<_>>())];
    folder.write("explain.md", page.markdown(&chart).as_bytes())?;
    folder.write_charts(&chart)
}

fn binding(model: &Model) -> String {
    let bounds: Vec<_> = Floor::bounds(model, model.workload().calls())
        .into_iter()
        .filter(|floor| floor.seconds > 0.0)
        .collect();
    let need = |floor: &Floor| match floor.seconds {
        f64::INFINITY => format!("{} never admits them all", floor.cause),
        seconds => format!(
            "{} needs {}",
            floor.cause,
            MetricUnit::Seconds.show(seconds)
        ),
    };
    if bounds.is_empty() {
        "nothing holds these calls back".into()
    } else {
        format!(
            "for these calls, {}",
            bounds.iter().map(need).collect::<Vec<_>>().join("; then ")
        )
    }
}

fn rules(layer: &Layer, model: &Model) -> Facts {
    let policy = &layer.policy;
    let clause = |label: &str, statuses: &crate::protocol::Statuses| {
        (!statuses.is_empty()).then(|| format!("{label}{statuses}"))
    };
    let retried = [
        clause("", &policy.retry_on),
        clause("never ", &policy.never_retry),
        clause("only with a hint: ", &policy.retry_with_hint),
    ];
    let hint = policy.hint.as_ref().map(|hint| {
        let sources: Vec<_> = hint.sources().iter().map(|source| source.name()).collect();
        format!("{}. H is from {}", hint.formula(), sources.join(", then "))
    });
    let pacer = |pacer: &crate::policy::Pacer| {
        format!(
            "{} {}, burst {}{}",
            pacer.rate,
            model.units[usize::from(pacer.unit.0)],
            pacer.burst,
            pacer.scope.suffix()
        )
    };
    let pacers = layer
        .pacers
        .iter()
        .map(pacer)
        .reduce(|all, one| format!("{all}; {one}"));
    let facts = [
        ("Attempts", Some(count(policy.attempts))),
        (
            "Retries on",
            Some(retried.into_iter().flatten().collect::<Vec<_>>().join("; ")),
        ),
        (
            "Retry n waits",
            Some(
                policy
                    .backoff
                    .as_ref()
                    .map_or("no time".into(), |backoff| backoff.formula()),
            ),
        ),
        (
            "After hint H",
            Some(hint.unwrap_or("hints are ignored".into())),
        ),
        (
            "Timeout",
            policy.timeout.map(|timeout| timeout.0.to_string()),
        ),
        (
            "Deadline",
            policy.deadline.map(|deadline| deadline.0.to_string()),
        ),
        (
            "Pace",
            pacers.or((!policy.pace.is_empty()).then(|| "mirrors the server's limits".into())),
        ),
        (
            "Concurrency",
            policy
                .concurrency
                .map(|most| format!("{} in flight per client", most.0)),
        ),
        (
            "Pause",
            policy.pause.as_ref().map(|pause| {
                format!(
                    "one rejection holds back every call{}",
                    pause.scope.suffix()
                )
            }),
        ),
        (
            "Overhead",
            policy.overhead.as_ref().map(|overhead| {
                format!("{} per attempt{}", overhead.time, overhead.scope.suffix())
            }),
        ),
        (
            "Budget",
            policy
                .budget
                .as_ref()
                .map(|budget| format!("{}{}", budget.rule.describe(), budget.scope.suffix())),
        ),
        (
            "Breaker",
            policy.breaker.as_ref().map(|breaker| breaker.describe()),
        ),
        (
            "Hedge",
            policy.hedge.as_ref().map(|hedge| {
                format!(
                    "after {}, up to {} in flight",
                    hedge.after, hedge.in_flight.0
                )
            }),
        ),
        (
            "Adaptive",
            policy
                .adaptive
                .as_ref()
                .map(|adaptive| adaptive.method.describe()),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(label, text)| Some(Fact::new(label, text?)))
        .collect()
}

fn count(attempts: Attempts) -> String {
    if attempts == Attempts::UNLIMITED {
        "unlimited".into()
    } else {
        attempts.0.to_string()
    }
}

fn waits(policy: &Policy) -> Grid {
    let seconds = |wait: f64| format!("{} s", (wait * 1e3).round() / 1e3);
    let Waits(waits) = Waits::of(policy);
    let line = |(n, waits): (usize, &[f64; 3])| {
        [n.to_string()]
            .into_iter()
            .chain(waits.map(seconds))
            .collect()
    };
    let sampled = policy
        .backoff
        .as_ref()
        .is_some_and(|backoff| backoff.shape.is_random());
    let caption = if sampled {
        "From a sample of 10,000 calls.".into()
    } else {
        String::new()
    };
    Grid {
        caption,
        ..Grid::new(
            &["retry", "least", "mean", "greatest"],
            0,
            (1..).zip(&waits).take(RETRIES_SHOWN).map(line),
        )
    }
}

fn totals(stack: &[&Layer], patience: Patience) -> Facts {
    let [least, mean, greatest] = patience
        .seconds
        .map(|seconds| MetricUnit::Seconds.show(seconds));
    let waiting = match least == greatest || patience.seconds[1].is_infinite() {
        true => mean,
        false => format!("{mean} on average, {least} to {greatest}"),
    };
    let factors: Vec<_> = stack
        .iter()
        .map(|layer| count(layer.policy.attempts))
        .collect();
    let product = if stack.len() > 1 {
        format!("{} = ", factors.join(" × "))
    } else {
        String::new()
    };
    let attempts = if patience.attempts.is_finite() {
        patience.attempts.to_string()
    } else {
        "unlimited".into()
    };
    vec![
        Fact::new("Patience", format!("{waiting}, if no answer has a hint")),
        Fact::new(
            "Worst case",
            format!("{product}{attempts} attempts for one call"),
        ),
    ]
}

fn about_backoff(policy: &Policy) -> Option<String> {
    let backoff = policy.backoff.as_ref()?;
    let cap = backoff.cap?;
    let Waits(waits) = Waits::of(policy);
    let at_cap = |[least, ..]: &[f64; 3]| *least >= cap.as_secs();
    if let Some(index) = waits
        .iter()
        .position(at_cap)
        .filter(|_| backoff.cap_after_jitter && backoff.jitter.is_random())
    {
        return Some(format!(
            "jitter is lost at the cap: from retry {} every wait is exactly {cap}, so clients keep in step",
            index + 1
        ));
    }
    let mut uncapped = policy.clone();
    uncapped.backoff.as_mut()?.cap = None;
    let longest = waits.iter().fold(0.0, |longest, wait| wait[2].max(longest));
    let is_idle = !waits.is_empty()
        && (waits.len() as u64) + 1 == u64::from(policy.attempts.0)
        && Waits::of(&uncapped).0 == waits;
    (is_idle && longest < cap.as_secs()).then(|| {
        format!(
            "the cap of {cap} is never reached: the longest wait is {}",
            MetricUnit::Seconds.show(longest)
        )
    })
}

fn against_server(model: &Model, stack: &[&Layer], patience: Patience) -> Vec<String> {
    let workload = model.workload();
    let server = model.server();
    let mut warnings = Vec::new();
    let pacers = || stack.iter().flat_map(|layer| &layer.pacers);
    let together = workload.pattern.at_once(workload.client_count());
    if let Some(floor) = Floor::bounds(model, together as f64)
        .first()
        .filter(|floor| floor.seconds > patience.seconds[1] && floor.seconds.is_finite())
        && patience.attempts.is_finite()
        && pacers().next().is_none()
    {
        let [own, needed] =
            [patience.seconds[1], floor.seconds].map(|seconds| MetricUnit::Seconds.show(seconds));
        warnings.push(format!("its patience of {own} is shorter than the refill: {} needs {needed} for the calls that start together", floor.cause));
    }
    for (name, limit) in &server.limit {
        let counters = |scope: crate::units::Scope| {
            scope.count(workload.client_count(), workload.keys.0) as f64
        };
        let Some(rate) = limit.rule.rate() else {
            continue;
        };
        let allowed = rate.per_second() * server.replicas.0 as f64 * counters(limit.scope);
        let narrower = pacers().filter(|pacer| pacer.unit == limit.unit_index);
        let tightest = narrower
            .map(|pacer| (pacer.rate.per_second() * counters(pacer.scope), pacer))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((total, pacer)) = tightest
            .filter(|(total, pacer)| *total > allowed * 1.000_001 && pacer.scope < limit.scope)
        {
            let unit = if limit.unit_index == Unit::REQUESTS {
                ""
            } else {
                &limit.unit
            };
            let [total, allowed] = [total, allowed].map(|rate| MetricUnit::Count.show(rate));
            warnings.push(format!("{} pacers at {} add up to {total}{unit}/s, past the {allowed}/s that limit `{name}` allows them together", counters(pacer.scope), pacer.rate));
        }
    }
    for (depth, layer) in stack.iter().enumerate() {
        let Some(budget) = &layer.policy.budget else {
            continue;
        };
        let outer: f64 = stack[..depth]
            .iter()
            .map(|outer| f64::from(outer.policy.attempts.0))
            .product();
        let calls = (workload.calls()
            / budget.scope.count(workload.client_count(), workload.keys.0) as f64)
            .ceil();
        let wanted = calls * outer * f64::from(layer.policy.attempts.0 - 1);
        let paid = budget.rule.fresh_retries();
        if wanted <= paid {
            warnings.push(format!("the budget never binds: it pays for {paid} retries, and its {calls} calls can make only {wanted}"));
        }
    }
    warnings
}
