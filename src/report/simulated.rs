//! What was simulated: the traffic, the system, and how each policy and variant differs.

use indexmap::IndexSet;
use serde_json::Value;

use super::context::Context;
use super::figures::{listed, short_key};
use super::page::{Block, ChartSlot, Fact};
use super::server::describe;
use super::{guesses, policy};
use crate::analysis::Floor;
use crate::metrics::MetricUnit;
use crate::scenario::{PROGRAM_ROW, VARIANT, as_typed};
use crate::trial::Model;
use crate::units::counted;

/// With more policies or variants than this, the rest are only counted.
const MOST_DESCRIBED: usize = 24;

pub(super) const HEADING: &str = "What was simulated";

pub(super) fn blocks(context: &Context) -> Vec<Block> {
    let mut blocks = vec![
        Block::Heading(HEADING.into()),
        Block::Facts(system(context)),
        Block::Chart(ChartSlot::Named("system")),
    ];
    if !context.is_live() {
        blocks.push(Block::Facts(choices(context)));
    }
    blocks.push(Block::Facts(circumstances(context)));
    blocks
}

fn describe_workload(context: &Context) -> String {
    let base = &context.setup.base;
    let workload = base.model.workload();
    let program = base.document.policy.get(PROGRAM_ROW);
    if !program.is_some_and(|policy| policy.custom) {
        return workload.describe();
    }
    let calls = counted(workload.calls() as u64, "call");
    let own = format!("the program has {calls} to make, at its own pace");
    match base.document.compare.len() {
        1 => own,
        _ => format!("{own}; each policy gets {}", workload.describe()),
    }
}

/// The traffic, and then the servers as a tree of who calls whom.
fn system(context: &Context) -> Vec<Fact> {
    let base = &context.setup.base;
    let mut facts = Vec::new();
    if !context.is_live() {
        facts.push(Fact::new("Workload", describe_workload(context)));
    }
    for group in &base.model.groups[1..] {
        let own = group
            .workload
            .policy
            .as_ref()
            .map(|own| policy::referred_to(own, &base.document));
        let text = [Some(group.workload.describe()), own]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        facts.push(Fact::new(
            "Background",
            format!("{}: {}", group.name, text.join("; ")),
        ));
    }
    for log in base
        .model
        .groups
        .iter()
        .filter_map(|group| group.workload.recorded())
    {
        facts.extend(Fact::each("Log", &log.0.reading.lines()));
    }
    let mut drawn = Vec::new();
    // A provider that is only fallen back to is the root of a tree of its own.
    for node in 0..base.model.nodes.len() {
        if !drawn.contains(&node) {
            add_tree(context, &base.model, node, 0, &mut drawn, &mut facts);
        }
    }
    facts
}

fn add_tree(
    context: &Context,
    model: &Model,
    index: usize,
    depth: usize,
    drawn: &mut Vec<usize>,
    facts: &mut Vec<Fact>,
) {
    let node = &model.nodes[index];
    let document = &context.setup.base.document;
    let label = match document.title_of(&node.name) {
        "server" if index == 0 => "Server",
        title => title,
    };
    if drawn.contains(&index) {
        facts.push(Fact {
            depth,
            ..Fact::new(label, "as above")
        });
        return;
    }
    drawn.push(index);
    let mut text = describe(node);
    if let Some(own) = node
        .settings
        .policy
        .as_ref()
        .filter(|_| !node.hops.is_empty())
    {
        text += &format!("; its calls have {}", policy::referred_to(own, document));
    }
    for dependency in node.settings.depends_on.iter() {
        if let Some(own) = &dependency.policy {
            text += &format!(
                "; its calls to {} have {}",
                dependency.service,
                policy::referred_to(own, document)
            );
        }
    }
    facts.push(Fact {
        depth,
        ..Fact::new(label, text)
    });
    let mut callees: Vec<usize> = node
        .hops
        .iter()
        .map(|hop| model.layers[hop.layers[0]].node)
        .collect();
    callees.dedup();
    for callee in callees {
        add_tree(context, model, callee, depth + 1, drawn, facts);
    }
}

/// A line for each policy and each variant.
fn choices(context: &Context) -> Vec<Fact> {
    let document = &context.setup.base.document;
    let members = document
        .compare
        .iter()
        .flat_map(|name| document.policy[name].mix.keys());
    let names: IndexSet<&String> = document.compare.iter().chain(members).collect();
    let policies = policy::lines(document, &Vec::from_iter(names));
    let mut facts = at_most("Policy", policies.into_iter());
    facts.extend(at_most("Variant", variants(context)));
    facts
}

/// Such as "short-queue: service.db.queue.size = 40".
pub(super) fn variants<'c>(context: &'c Context) -> impl ExactSizeIterator<Item = String> + 'c {
    context.document().variant.iter().map(|(name, overrides)| {
        let mut settings = Vec::new();
        for (key, value) in overrides.iter().filter(|(key, _)| *key != "description") {
            add_settings(key, value, &mut settings);
        }
        let changes = if settings.is_empty() {
            "no changes".into()
        } else {
            settings.join("; ")
        };
        match context.document().variant_title(name) {
            title if title == name => format!("{name}: {changes}"),
            title => format!("{title} ({name}): {changes}"),
        }
    })
}

fn at_most(label: &str, texts: impl ExactSizeIterator<Item = String>) -> Vec<Fact> {
    let more = texts.len().saturating_sub(MOST_DESCRIBED);
    let rest = (more > 0).then(|| format!("and {more} more"));
    texts
        .take(MOST_DESCRIBED)
        .chain(rest)
        .map(|text| Fact::new(label, text))
        .collect()
}

/// Each as `key = value`. A table with several keys, such as a whole fault, stays one setting.
fn add_settings(key: &str, value: &Value, settings: &mut Vec<String>) {
    match value.as_object() {
        Some(table)
            if table.len() == 1 || (!table.is_empty() && table.values().all(Value::is_object)) =>
        {
            for (inner, value) in table {
                add_settings(&format!("{key}.{inner}"), value, settings);
            }
        }
        _ => settings.push(format!("{key} = {}", as_typed(value))),
    }
}

fn circumstances(context: &Context) -> Vec<Fact> {
    let mut facts = Fact::each("Assumed", &guesses::list(context));
    if context.is_live() {
        return facts;
    }
    if let Some(floor) = context
        .setup
        .base
        .floor
        .as_ref()
        .filter(|floor| floor.seconds > 0.0)
    {
        facts.push(Fact::new("Floor", describe_floor(floor)));
    }
    facts.extend(describe_sweep(context).map(|text| Fact::new("Sweep", text)));
    let trials = counted(context.setup.trials, "trial");
    facts.push(Fact::new(
        "Trials",
        format!("{trials} per row, seed {}", context.setup.seed),
    ));
    facts
}

fn describe_floor(floor: &Floor) -> String {
    let time = MetricUnit::Seconds.show(floor.seconds);
    let cause = &floor.cause;
    if floor.seconds.is_infinite() {
        format!("none: {cause} cannot admit every call")
    } else if floor.is_exact {
        format!("{time}: no policy gets every call through {cause} sooner")
    } else {
        format!("about {time} to get every call through {cause}, at the mean cost and time")
    }
}

/// `None` if only variants are swept, and the system is described without them.
fn describe_sweep(context: &Context) -> Option<String> {
    let first = &context.results.rows[0];
    let described = context.setup.base.point.keys();
    let settings: Vec<_> = described.map(|key| context.setting(first, key)).collect();
    let keys: Vec<_> = first
        .point
        .keys()
        .map(|key| short_key(key, &first.point))
        .collect();
    let points = counted(context.results.by_point().count() as u64, "point");
    let shard = context
        .results
        .shard
        .map_or(String::new(), |shard| format!(" in shard {shard}"));
    let mut text = format!("{points}{shard} over {}", keys.join(" × "));
    if !settings.is_empty() {
        text += &format!("; the lines above are for {}", listed(&settings));
    }
    (keys.iter().any(|key| key != VARIANT) || !settings.is_empty() || !shard.is_empty())
        .then_some(text)
}
