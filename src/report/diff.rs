//! A diff as a reviewer reads it: the verdict, the settings that changed, and what each row now costs.

use indexmap::IndexSet;

use super::clauses::{clause, figure};
use super::context::Context;
use super::figures::listed;
use super::headline::{depends_on, pass_or_fail, what_happens};
use super::key_metrics::{KeyMetrics, heading};
use super::page::{Block, Cell, Grid, GridRow, Page};
use super::requirements::{conditions, first_failure};
use super::table::{MOST_LINES, cell};
use super::{guesses, why};
use crate::judge::{NEGLIGIBLE, Row, Statistic};
use crate::lint::Code;
use crate::metrics::{Metric, MetricUnit};
use crate::results::{Diff, DiffRow, RowChange};
use crate::units::counted;

const MOST_SETTINGS: usize = 30;
const MOST_COLUMNS: usize = 4;

pub(crate) struct DiffText<'a> {
    pub diff: &'a Diff,
    pub old: Context<'a>,
    pub new: Context<'a>,
}

impl DiffText<'_> {
    pub fn page(&self) -> Page {
        let mut page = Page {
            footer: self.new.footer(),
            ..Page::default()
        };
        page.push(Block::Verdict(self.headline()));
        page.push(Block::Grid(self.settings()));
        page.push(Block::Grid(self.figures()));
        let mut facts = why::facts(&self.new, &self.diff.causes);
        facts.extend(guesses::facts(&self.new));
        page.push(Block::Facts(facts));
        let mut warnings = self.diff.new.warnings().to_vec();
        // A field that is not simulated is always named, since the change may be in it.
        let is_of_a_config = |warning: &String| {
            let mut all = self.diff.new.diagnostics().iter();
            all.any(|own| own.code == Code::NotSimulated && own.to_string() == *warning)
        };
        warnings.retain(|warning| {
            is_of_a_config(warning) || !self.diff.old.warnings().contains(warning)
        });
        page.push(Block::Warnings(warnings));
        page
    }

    pub fn headline(&self) -> Vec<String> {
        let mut sentences = if self.diff.has_requirements() {
            self.against_requirements()
        } else {
            self.against_the_old()
        };
        sentences.extend(self.what_is_dropped());
        sentences.extend(self.how_the_test_changed());
        if self.diff.settings.is_empty() {
            sentences.push("No setting that is simulated has changed.".into());
        }
        sentences
    }

    fn name(&self, row: &DiffRow) -> String {
        match self.diff.sides(row) {
            [_, Some(new)] => self.new.names().of(new),
            [Some(old), None] => self.old.names().of(old),
            [None, None] => row.policy.clone(),
        }
    }

    /// The worst first.
    fn rows_where(&self, holds: impl Fn(&DiffRow, &Row) -> bool) -> Vec<(&DiffRow, &Row)> {
        let rows = self
            .diff
            .rows
            .iter()
            .filter_map(|row| Some((row, self.diff.sides(row)[1]?)));
        let rows: Vec<_> = rows.filter(|(row, new)| holds(row, new)).collect();
        let ranked = self
            .new
            .setup
            .best_first(&Vec::from_iter(rows.iter().rev().map(|(_, new)| *new)));
        let of_new = |new: &Row| {
            rows.iter()
                .find(|(_, own)| std::ptr::eq(*own, new))
                .copied()
        };
        ranked
            .into_iter()
            .rev()
            .take(MOST_LINES)
            .filter_map(of_new)
            .collect()
    }

    /// Such as "with outage, the system collapses in 10 of 10 trials, against 0 of 10 before".
    fn change_in(&self, change: RowChange) -> Option<String> {
        let rows = self.rows_where(|row, _| row.effect == change);
        let (row, new) = rows.first()?;
        let (old, measure) = self.diff.sides(row)[0].zip(row.measure.as_ref())?;
        let mut text = format!("with {}, {}", self.name(row), clause(new, measure).text);
        if measure.metric.is_some() {
            // With another number of calls, only the shares can be compared.
            let before = if is_loss(measure.metric) && has_other_traffic([old, new]) {
                let share = |prefix: &str| {
                    let mean = |metric: Metric| {
                        old.metric(&format!("{prefix}{metric}"))
                            .map_or(0.0, |summary| summary.mean)
                    };
                    mean(old.loss_metric(prefix)) / mean(Metric::Calls).max(1.0)
                };
                MetricUnit::Share.show(share(&measure.owner.prefix()))
            } else {
                figure(old, measure)
            };
            text += &format!(", against {before} before");
        }
        if rows.len() > 1 {
            let others: Vec<&Row> = rows[1..].iter().map(|(_, new)| *new).collect();
            text += &format!(
                "; it is also {} with {}",
                word(change),
                self.new.names().list(&others)
            );
        }
        Some(text)
    }

    /// The gravest change that any row has.
    fn effect(&self) -> String {
        let openings = [
            (RowChange::Worse, "makes things worse"),
            (
                RowChange::PerhapsWorse,
                "may make things worse, though it is too close to call",
            ),
            (RowChange::Better, "makes things better"),
            (
                RowChange::PerhapsBetter,
                "may make things better, though it is too close to call",
            ),
        ];
        let mut found = openings
            .into_iter()
            .filter_map(|(change, words)| Some(format!("{words}: {}", self.change_in(change)?)));
        found.next().unwrap_or("makes no clear difference".into())
    }

    fn against_the_old(&self) -> Vec<String> {
        let verdict = if self.diff.passes() { "PASS" } else { "FAIL" };
        let endless =
            self.rows_where(|row, new| new.runaway.is_some() && row.effect != RowChange::Worse);
        match endless.first() {
            Some((row, new)) => vec![format!(
                "{verdict}: with {}, {}.",
                self.name(row),
                what_happens(&self.new, new)
            )],
            None => vec![format!("{verdict}: this change {}.", self.effect())],
        }
    }

    fn against_requirements(&self) -> Vec<String> {
        let passes = self.diff.passes();
        let verdict = pass_or_fail(&self.new, passes);
        let caveat = depends_on(&self.new);
        let old_failed = !self.diff.old.meets_requirements();
        let checks = &self.diff.new.rows[0].requirements;
        let required = if checks.len() <= 2 {
            conditions(checks)
        } else {
            format!("all {} requirements", checks.len())
        };
        let failing = self.rows_where(|_, new| !new.meets_requirements());
        let first = match failing.first().filter(|_| !passes) {
            None if old_failed => format!(
                "{verdict}: with this change the scenario meets {required}{caveat}. It failed its requirements before."
            ),
            None => format!("{verdict}: with this change the scenario meets {required}{caveat}."),
            Some((row, new)) => {
                let others: Vec<&Row> = failing[1..].iter().map(|(_, new)| *new).collect();
                let too = if others.is_empty() {
                    String::new()
                } else {
                    format!(
                        " So {} {}.",
                        if others.len() == 1 { "does" } else { "do" },
                        self.new.names().list(&others)
                    )
                };
                let before = match self.diff.sides(row)[0] {
                    Some(old) if !old.meets_requirements() => ", and it failed before too",
                    _ => "",
                };
                let failure = first_failure(new, &self.new.setup.requirements);
                format!(
                    "{verdict}: with this change, {} {failure}{before}{caveat}.{too}",
                    self.name(row)
                )
            }
        };
        let has_pairs = self
            .diff
            .rows
            .iter()
            .any(|row| !row.indexes.contains(&None));
        [first]
            .into_iter()
            .chain(has_pairs.then(|| format!("The change {}.", self.effect())))
            .collect()
    }

    /// A change can also pass by no longer checking what it breaks.
    fn what_is_dropped(&self) -> Option<String> {
        let kept = &self.new.setup.requirements;
        let dropped: Vec<String> = (self.old.setup.requirements.iter())
            .filter(|old| !kept.iter().any(|new| new.implies(old)))
            .map(|old| format!("`{}`", old.text))
            .collect();
        let removed = self
            .diff
            .rows
            .iter()
            .filter(|row| row.effect == RowChange::Removed);
        let removed: Vec<&Row> = removed.filter_map(|row| self.diff.sides(row)[0]).collect();
        let parts = [
            (!dropped.is_empty()).then(|| format!("no longer requires {}", listed(&dropped))),
            (!removed.is_empty()).then(|| {
                format!(
                    "no longer has a row for {}",
                    self.old.names().list(&removed)
                )
            }),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| format!("Take care: the scenario {}.", parts.join(", and ")))
    }

    /// A change can also look good because it makes the test easier.
    fn how_the_test_changed(&self) -> Option<String> {
        let settings = self.diff.settings.iter();
        let keys: Vec<String> = settings
            .filter(|change| change.changes_the_test)
            .map(|change| format!("`{}`", change.key))
            .collect();
        let named = match keys.len() {
            0 => return None,
            1..=3 => listed(&keys),
            count => format!("{} and {} more", keys[..2].join(", "), count - 2),
        };
        Some(format!(
            "Take care: the faults or the traffic changed ({named}), so before and after are different tests."
        ))
    }

    fn settings(&self) -> Grid {
        let text = |value: &Option<String>| value.clone().unwrap_or("not set".into());
        let settings = self.diff.settings.iter().take(MOST_SETTINGS);
        let lines =
            settings.map(|change| vec![change.key.clone(), text(&change.old), text(&change.new)]);
        let mut grid = Grid::new(&["setting", "before", "after"], 3, lines);
        if let Some(more @ 1..) = self.diff.settings.len().checked_sub(MOST_SETTINGS) {
            grid.caption = format!(
                "And {}; use `--format json` to see all.",
                counted(more as u64, "more setting")
            );
        }
        grid
    }

    /// The figures that change in some row; or else those that tell the rows apart.
    fn columns(&self) -> Vec<Statistic> {
        let mut changed = IndexSet::new();
        for row in self
            .diff
            .rows
            .iter()
            .filter(|row| row.effect != RowChange::Same)
            .take(MOST_LINES)
        {
            let pair: Vec<&Row> = self.diff.sides(row).into_iter().flatten().collect();
            changed.extend(
                KeyMetrics::of(&self.new, &pair)
                    .deciding
                    .into_iter()
                    .map(|statistic| statistic.column),
            );
        }
        let all: Vec<&Row> = self
            .old
            .rows
            .iter()
            .chain(&self.new.rows)
            .copied()
            .collect();
        let mut columns = KeyMetrics::of(&self.new, &all).leading(&all);
        if columns
            .iter()
            .any(|statistic| changed.contains(&statistic.column))
        {
            columns.retain(|statistic| changed.contains(&statistic.column));
        }
        columns.truncate(MOST_COLUMNS);
        columns
    }

    /// Counts cannot be compared if the number of calls has changed.
    fn paired_difference(&self, row: &DiffRow) -> Option<String> {
        match self.diff.sides(row) {
            [Some(old), Some(new)] if !has_other_traffic([old, new]) => difference_in_words(row),
            _ => None,
        }
    }

    fn figures(&self) -> Grid {
        let columns = self.columns();
        let has_differences = self
            .diff
            .rows
            .iter()
            .any(|row| self.paired_difference(row).is_some());
        let mut headers = vec![String::from("row"), "effect".into()];
        headers.extend(self.diff.has_requirements().then(|| "pass".into()));
        let labels = headers.len();
        headers.extend(columns.iter().map(heading));
        headers.extend(has_differences.then(|| "paired difference (95%)".into()));
        let mut rows: Vec<&DiffRow> = self.diff.rows.iter().collect();
        rows.sort_by_key(|row| {
            (
                self.diff.sides(row)[1].is_none_or(Row::meets_requirements),
                row.effect,
            )
        });
        let line = |row: &&DiffRow| {
            let sides = self.diff.sides(row);
            let mut cells: Vec<Cell> = vec![self.name(row).into(), word(row.effect).into()];
            if self.diff.has_requirements() {
                let passes = |row: &Row| match row.meets_requirements() {
                    _ if row.requirements.is_empty() => None,
                    passes => Some(if passes { "yes" } else { "no" }.to_owned()),
                };
                cells.push(before_and_after(sides.map(|side| side.and_then(passes))));
            }
            cells.extend(columns.iter().map(|statistic| {
                before_and_after(sides.map(|side| side.map(|row| cell(row, statistic, false).text)))
            }));
            cells.extend(
                has_differences.then(|| self.paired_difference(row).unwrap_or_default().into()),
            );
            GridRow {
                policy: None,
                cells,
            }
        };
        let how = if self.diff.is_paired {
            format!(
                "Before → after, as means of {} on the same seed. \"Better\" and \"worse\" need 99.9% confidence, and \"perhaps\" 95%.",
                counted(self.new.setup.trials, "trial")
            )
        } else {
            "Before → after. A saved result could not run again, since its log or its code is not here, so its saved means are compared.".into()
        };
        let more = rows
            .len()
            .checked_sub(MOST_LINES + 1)
            .map_or(String::new(), |more| {
                format!(" Use `--format json` to see {} more rows.", more + 1)
            });
        Grid {
            caption: how + &more,
            headers,
            labels,
            lines: rows.iter().take(MOST_LINES).map(line).collect(),
        }
    }
}

fn is_loss(metric: Option<Metric>) -> bool {
    matches!(metric, Some(Metric::Lost | Metric::LostOrLate))
}

fn has_other_traffic(rows: [&Row; 2]) -> bool {
    let [old, new] = rows.map(|row| row.mean(Metric::Calls));
    (old - new).abs() > NEGLIGIBLE * old
}

fn word(change: RowChange) -> &'static str {
    match change {
        RowChange::Worse => "worse",
        RowChange::PerhapsWorse => "perhaps worse",
        RowChange::Added => "new",
        RowChange::Removed => "removed",
        RowChange::Better => "better",
        RowChange::PerhapsBetter => "perhaps better",
        RowChange::Same => "same",
    }
}

fn before_and_after(texts: [Option<String>; 2]) -> Cell {
    match texts {
        [Some(old), Some(new)] if old != new => format!("{old} → {new}").into(),
        [old, new] => new.or(old).unwrap_or_default().into(),
    }
}

/// Such as "lost +9,120 (8,870 to 9,370)". The share of trials that collapse is plain from its own column.
fn difference_in_words(row: &DiffRow) -> Option<String> {
    let deciding = row
        .differences
        .get_index_of(row.deciding_metric.as_ref()?)?;
    let (statistic, difference) = (row.differences.iter().skip(deciding))
        .filter_map(|(name, difference)| Some((Statistic::parse(name, None).ok()?, difference)))
        .find(|(statistic, difference)| {
            statistic.metric.unit() != MetricUnit::Probability && difference.mean != 0.0
        })?;
    let unit = statistic.metric.unit();
    let signed = |value: f64| {
        format!(
            "{}{}",
            if value < 0.0 { "−" } else { "+" },
            unit.show(value.abs())
        )
    };
    let interval = difference
        .ci95
        .filter(|[low, high]| signed(*low) != signed(*high));
    let interval = interval.map_or(String::new(), |[low, high]| {
        format!(" ({} to {})", signed(low), signed(high))
    });
    Some(format!(
        "{} {}{interval}",
        heading(&statistic),
        signed(difference.mean)
    ))
}
