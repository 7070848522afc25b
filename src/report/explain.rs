//! An explanation of policies, in words and tables.

use super::charts::{self, Chart};
use super::figures::with_separators;
use super::page::{Block, Fact, Grid, GridRow, Page};
use super::server::describe;
use crate::analysis::{ChainLink, Floor, WaitRange};
use crate::lint::{ExplainedPolicy, Explanation};
use crate::metrics::MetricUnit;
use crate::policy::backoff::Backoff;
use crate::policy::{Attempts, Audience, Hint, Pacer, Policy};
use crate::trial::{Layer, Model};
use crate::units::Jitter;

/// In the chart, and in the table of a policy that never gives up.
const RETRIES_SHOWN: usize = 10;

impl Explanation {
    /// Each policy's rules, waits and pitfalls.
    pub fn page(&self) -> Page {
        let mut page = Page::default();
        if let (Some(circumstances), Some(first)) = (&self.circumstances, self.policies.first()) {
            page.title = circumstances.scenario.clone();
            page.push(Block::Facts(vec![
                Fact::new("Workload", first.model.workload().describe()),
                Fact::new("Server", describe(&first.model.nodes[0])),
                Fact::new("Bottleneck", describe_bounds(&circumstances.bounds)),
            ]));
            if let Some(log) = first.model.workload().recorded() {
                page.push(Block::Facts(Fact::each("Log", &log.0.reading.lines())));
            }
        }
        for policy in &self.policies {
            add_policy(&mut page, policy);
        }
        page
    }

    /// The wait before each of the first retries.
    pub fn chart(&self) -> Chart {
        let curves: Vec<_> = self
            .policies
            .iter()
            .map(|policy| (policy.name.as_str(), shown(&policy.waits[0])))
            .collect();
        charts::waits(&curves)
    }
}

fn shown(waits: &[WaitRange]) -> &[WaitRange] {
    &waits[..waits.len().min(RETRIES_SHOWN)]
}

fn seconds(seconds: f64) -> String {
    MetricUnit::Seconds.show(seconds)
}

fn describe_bounds(bounds: &[Floor]) -> String {
    if bounds.is_empty() {
        return "nothing holds these calls back".into();
    }
    let need = |floor: &Floor| match floor.seconds {
        f64::INFINITY => format!("they never all get through {}", floor.cause),
        needed => format!("{} to get through {}", seconds(needed), floor.cause),
    };
    format!(
        "for these calls, {}",
        bounds.iter().map(need).collect::<Vec<_>>().join("; then ")
    )
}

fn add_policy(page: &mut Page, policy: &ExplainedPolicy) {
    for (depth, (layer, waits)) in policy.model.workload_stack().zip(&policy.waits).enumerate() {
        let mut heading = policy.name.clone();
        if depth > 0 {
            heading += &format!(", inner layer {depth}");
        }
        let description = layer.policy.description.as_deref().unwrap_or_default();
        page.push(Block::Heading(heading));
        page.push(Block::Text(description.trim().to_owned()));
        page.push(Block::Facts(rules(layer, &policy.model)));
        page.push(Block::Grid(wait_table(&layer.policy, waits)));
    }
    if policy.chain.len() > 1 {
        page.push(Block::Grid(chain_table(&policy.chain)));
    }
    let mut facts = totals(policy);
    facts.extend(
        policy
            .pitfalls
            .iter()
            .map(|pitfall| Fact::new("Warning", pitfall.to_string())),
    );
    page.push(Block::Facts(facts));
}

fn rules(layer: &Layer, model: &Model) -> Vec<Fact> {
    let policy = &layer.policy;
    let mut facts = Vec::new();
    let mut add = |label, text: String| facts.push(Fact::new(label, text));
    add("Attempts", policy.attempts.to_string());
    if let Some(delay) = policy.start_delay {
        add("First attempt after", delay.to_string());
    }
    add("Retries on", retried_answers(policy));
    if let Some(chance) = policy.retry_chance {
        add("Chance of a retry", chance.to_string());
    }
    add(
        "Retry n waits",
        policy
            .backoff
            .as_ref()
            .map_or("no time".into(), |backoff| backoff.formula()),
    );
    add("After hint H", after_a_hint(policy));
    if let Some(timeout) = policy.timeout {
        add("Timeout", timeout.0.to_string());
    }
    if let Some(deadline) = policy.deadline {
        add("Deadline", deadline.0.to_string());
    }
    if !policy.pace.is_empty() {
        add("Pace", describe_pacers(&layer.pacers, model));
    }
    if let Some(semaphore) = policy.semaphore() {
        add("Concurrency", semaphore.describe());
    }
    if let Some(pool) = &policy.pool {
        add("Pool", pool.describe());
    }
    if let Some(pause) = &policy.pause {
        add(
            "Pause",
            format!(
                "one rejection holds back every call{}",
                pause.scope.suffix()
            ),
        );
    }
    if let Some(overhead) = &policy.overhead {
        add(
            "Overhead",
            format!("{} per attempt{}", overhead.time, overhead.scope.suffix()),
        );
    }
    if let Some(budget) = &policy.budget {
        add(
            "Budget",
            format!("{}{}", budget.rule.describe(), budget.scope.suffix()),
        );
    }
    if let Some(breaker) = &policy.breaker {
        add("Breaker", breaker.describe());
    }
    if let Some(hedge) = &policy.hedge {
        add(
            "Hedge",
            format!(
                "after {}, up to {} in flight",
                hedge.after, hedge.in_flight.0
            ),
        );
    }
    for fallback in policy.fallback.iter() {
        add("Fallback", fallback.describe());
    }
    if let Some(rotation) = &policy.rotate_keys {
        add(
            "Keys",
            format!("a retry after {} uses the next key", rotation.on),
        );
    }
    if let Some(adaptive) = &policy.adaptive {
        add("Adaptive", adaptive.method.describe());
    }
    facts
}

fn retried_answers(policy: &Policy) -> String {
    let lists = [
        ("", &policy.retry_on),
        ("never ", &policy.never_retry),
        ("only with a hint: ", &policy.retry_with_hint),
    ];
    let given = lists
        .into_iter()
        .filter(|(_, statuses)| !statuses.is_empty());
    let parts: Vec<_> = given
        .map(|(label, statuses)| format!("{label}{statuses}"))
        .collect();
    if parts.is_empty() {
        "nothing".into()
    } else {
        parts.join("; ")
    }
}

fn after_a_hint(policy: &Policy) -> String {
    let Some(hint) = &policy.hint else {
        return "hints are ignored".into();
    };
    let sources: Vec<_> = hint.sources().iter().map(|source| source.name()).collect();
    let wait = policy
        .hint_that_chooses()
        .map_or("as the formula says".into(), Hint::formula);
    format!("{wait}. H is from {}", sources.join(", then "))
}

fn describe_pacers(pacers: &[Pacer], model: &Model) -> String {
    if pacers.is_empty() {
        return "mirrors the server's limits".into();
    }
    let describe = |pacer: &Pacer| {
        let unit = &model.units[usize::from(pacer.unit.0)];
        let meter = with_separators(&pacer.meter.to_string());
        let mut text = format!("{unit} at {meter}{}", pacer.scope.suffix());
        if pacer.audience == Audience::Retries {
            text += ", for retries only";
        }
        if pacer.jitter != Jitter::NONE {
            text += &format!(", with each wait{}", pacer.jitter);
        }
        if let Some(max_wait) = pacer.max_wait {
            text += &format!(", giving up after {max_wait} in line");
        }
        text
    };
    pacers.iter().map(describe).collect::<Vec<_>>().join("; ")
}

fn wait_table(policy: &Policy, waits: &[WaitRange]) -> Grid {
    let is_unlimited = policy.most_attempts() == Attempts::UNLIMITED;
    let listed = if is_unlimited { shown(waits) } else { waits };
    let line = |(retry, wait): (usize, &WaitRange)| {
        let times = [wait.least, wait.mean, wait.greatest].map(|time| precise(time, wait.mean));
        [retry.to_string()]
            .into_iter()
            .chain(times)
            .collect::<Vec<_>>()
    };
    let mut grid = Grid::new(
        &["retry", "least", "mean", "greatest"],
        0,
        (1..).zip(listed).map(line),
    );

    let mut notes = Vec::new();
    if listed.len() as u64 + 1 < policy.most_attempts().0.into() {
        notes.push(format!("These are the first {} retries.", listed.len()));
    }
    let is_sampled = |backoff: &Backoff| {
        backoff.shape.is_random() || (backoff.is_a_formula() && backoff.is_random())
    };
    if policy.backoff.as_ref().is_some_and(is_sampled) {
        notes.push("From a sample of 10,000 calls.".into());
    }
    grid.caption = notes.join(" ");
    grid
}

/// With up to three decimals, in the unit that suits a time of about `size` seconds.
fn precise(seconds: f64, size: f64) -> String {
    let (length, unit) = match size {
        172_800.0.. => (86_400.0, "d"),
        7_200.0.. => (3_600.0, "h"),
        120.0.. => (60.0, "min"),
        _ => (1.0, "s"),
    };
    format!("{} {unit}", (seconds / length * 1e3).round() / 1e3)
}

fn chain_table(chain: &[ChainLink]) -> Grid {
    let bound = |time: f64| {
        if time.is_finite() {
            seconds(time)
        } else {
            "no limit".into()
        }
    };
    let line = |link: &ChainLink| {
        let attempts = if link.attempts.is_finite() {
            link.attempts.to_string()
        } else {
            "no limit".into()
        };
        let cells = [
            link.caller.clone(),
            attempts,
            bound(link.longest_attempt),
            bound(link.longest_call),
        ];
        GridRow {
            policy: None,
            cells: cells.map(Into::into).into(),
        }
    };
    Grid {
        headers: ["caller", "attempts", "each waits", "all time out after"]
            .map(String::from)
            .into(),
        labels: 1,
        lines: chain.iter().map(line).collect(),
        ..Grid::default()
    }
}

fn totals(policy: &ExplainedPolicy) -> Vec<Fact> {
    let patience = policy.patience;
    let least = seconds(patience.seconds.least);
    let greatest = seconds(patience.seconds.greatest);
    let mut waiting = seconds(patience.seconds.mean);
    if least != greatest && patience.seconds.mean.is_finite() {
        waiting += &format!(" on average, {least} to {greatest}");
    }
    let factors: Vec<_> = policy
        .model
        .workload_stack()
        .map(|layer| layer.policy.most_attempts().to_string())
        .collect();
    let product = if factors.len() > 1 {
        format!("{} = ", factors.join(" × "))
    } else {
        String::new()
    };
    let mut worst = format!(
        "{product}{} for one call",
        attempts_in_words(patience.attempts)
    );
    for (service, attempts) in &policy.attempts_at_services {
        worst += &format!("; {} at {service}", attempts_in_words(*attempts));
    }
    vec![
        Fact::new("Patience", format!("{waiting}, if no answer has a hint")),
        Fact::new("Worst case", worst),
    ]
}

fn attempts_in_words(attempts: f64) -> String {
    match attempts {
        1.0 => "1 attempt".into(),
        f64::INFINITY => "unlimited attempts".into(),
        _ => format!("{attempts} attempts"),
    }
}
