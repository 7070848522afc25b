//! Putting a layout and a log into words.

use super::columns::{Role, Stamp};
use super::layout::Layout;
use super::log::Log;
use super::reading::Reading;
use super::sample::{checksum_of_name, plain};
use crate::units::Nanos;

pub(super) const WORDS_OF_COSTS: [&str; 7] = [
    "token", "length", "bytes", "size", "cost", "points", "units",
];

impl Reading {
    /// `time_unit` is that of its stamps, if they are numbers.
    pub(super) fn new(
        log: &Log,
        layout: &Layout,
        time_unit: Option<Nanos>,
        [kept, skipped]: [u64; 2],
        warnings: Vec<String>,
    ) -> Self {
        let roles = Role::ALL.into_iter().filter(|role| layout.has(*role));
        let mut columns: Vec<String> = roles
            .map(|role| describe(layout, role, time_unit))
            .collect();
        for (column, values) in &layout.filter {
            columns.push(format!(
                "only where {} is {}",
                layout.names_of(&[*column]),
                values.join(" or ")
            ));
        }
        let cost = |(place, (unit, columns)): (usize, &(String, Vec<usize>))| {
            let amounts = log.entries.iter().map(|entry| log.costs(entry)[place]);
            let total: u64 = amounts
                .filter(|amount| *amount != Log::UNKNOWN_COST)
                .map(u64::from)
                .sum();
            format!("{unit} from {}, {total} in all", layout.names_of(columns))
        };
        let is_likely_cost =
            |name: &&String| WORDS_OF_COSTS.iter().any(|word| plain(name).contains(word));
        let names = layout.sample.names.iter().enumerate();
        let unused = names
            .filter(|(column, _)| layout.used().all(|used| used != *column))
            .map(|(_, name)| name);
        Self {
            layout: layout.name.clone(),
            columns,
            kept,
            skipped,
            calls: log.call_count().into(),
            clients: log.clients,
            span_s: (log.last_arrival() + log.resolution).as_secs(),
            costs: layout.costs.iter().enumerate().map(cost).collect(),
            warnings,
            all_columns: layout.sample.list(),
            unread_columns: unused.clone().map(|name| checksum_of_name(name)).collect(),
            likely_costs: unused.filter(is_likely_cost).cloned().collect(),
        }
    }
}

fn describe(layout: &Layout, role: Role, time_unit: Option<Nanos>) -> String {
    let mut text = format!(
        "{} from {}",
        role.key(),
        layout.names_of(layout.columns(role))
    );
    let unit = match role {
        Role::Time => time_unit,
        Role::Elapsed => layout.elapsed_unit,
        _ => None,
    };
    if let Some(unit) = unit {
        text += &format!(" in units of {unit}");
    }
    if role == Role::Time && !Role::AMOUNTS.iter().any(|role| layout.has(*role)) {
        text += if layout.stamp == Stamp::Start {
            ", as each request's start"
        } else {
            ", as each request's end"
        };
    }
    text
}
