//! Where the outcome turns along a varied quantity.

use indexmap::IndexMap;

use crate::judge::{Concern, Row};
use crate::metrics::Metric;
use crate::report::clauses::{figure, subject};
use crate::report::context::Context;
use crate::report::figures::{joined, listed, short_key};
use crate::report::names::Names;
use crate::results::ScaleKey;

/// The sentence lists at most this many different thresholds.
const MOST_GROUPS: usize = 4;

/// A way for a row to go wrong.
#[derive(Clone, Copy)]
enum Trouble {
    RunsAway,
    FailsRequirements,
    Collapses,
    Banned,
    LosesCalls,
}

impl Trouble {
    /// A sweep is described by the first of these that occurs. A row that runs away has them all.
    const ALL: [Self; 5] = [
        Self::FailsRequirements,
        Self::Collapses,
        Self::Banned,
        Self::LosesCalls,
        Self::RunsAway,
    ];

    fn is_in(self, row: &Row) -> bool {
        row.runaway.is_some()
            || match self {
                Self::RunsAway => false,
                Self::FailsRequirements => !row.meets_requirements(),
                Self::Collapses => row.collapses() > 0,
                Self::Banned => row.mean(Metric::Banned) > 0.0,
                Self::LosesCalls => row.failed_calls() > 0.0,
            }
    }

    /// What happens without it, and with it.
    fn words(self) -> [&'static str; 2] {
        match self {
            Self::RunsAway => ["the calls end", "the retries run away"],
            Self::FailsRequirements => ["the requirements hold", "they fail"],
            Self::Collapses => ["the system recovers", "it collapses"],
            Self::Banned => ["no one is banned", "clients are banned"],
            Self::LosesCalls => ["no call fails", "calls fail"],
        }
    }

    /// The same, where it comes first in a sentence.
    fn opening_words(self) -> &'static str {
        match self {
            Self::FailsRequirements => "the requirements fail",
            Self::Collapses => "the system collapses",
            other => other.words()[1],
        }
    }

    /// What happens without it, after those words.
    fn recovery_words(self) -> &'static str {
        match self {
            Self::FailsRequirements => "they hold",
            Self::Collapses => "it recovers",
            other => other.words()[0],
        }
    }

    /// How bad it is in `row`, such as " (3 of 20 trials)".
    fn extent(self, row: &Row) -> String {
        let show = |metric: Metric| {
            row.get(metric)
                .map_or(String::new(), |summary| metric.unit().show_mean(summary))
        };
        match self {
            Self::RunsAway => String::new(),
            _ if row.runaway.is_some() => " (the retries run away at that value)".into(),
            Self::FailsRequirements if row.collapses() > 0 => {
                format!(
                    " ({} trials collapse at that value)",
                    show(Metric::Collapsed)
                )
            }
            Self::FailsRequirements => String::new(),
            Self::Collapses => format!(" ({} trials at that value)", show(Metric::Collapsed)),
            Self::Banned => format!(" ({} trials at that value)", show(Metric::Banned)),
            Self::LosesCalls => format!(
                " ({} of {} at that value)",
                show(row.loss_metric("")),
                show(Metric::Calls)
            ),
        }
    }
}

/// `None` if a policy's setting is varied and no value changes the outcome. Its values are then ranked like policies.
pub(super) fn sentence(context: &Context, scale: &ScaleKey) -> Option<String> {
    let lines = context
        .setup
        .layout
        .lines(&context.results.rows, &scale.key);
    let starts: Vec<&Row> = lines.iter().map(|line| line[0]).collect();
    let sweep = Sweep {
        context,
        key: &scale.key,
        names: Names::among(context, &starts),
    };
    let turns = |trouble: &Trouble| {
        let has_both = |line: &Vec<&Row>| {
            line.iter()
                .any(|row| trouble.is_in(row) != trouble.is_in(line[0]))
        };
        lines.iter().any(has_both)
    };
    let occurs = |trouble: &Trouble| match trouble {
        Trouble::FailsRequirements => !context.setup.requirements.is_empty(),
        Trouble::RunsAway => true,
        _ => lines
            .iter()
            .flatten()
            .any(|row| row.runaway.is_none() && trouble.is_in(row)),
    };
    let is_worth_saying = |trouble: &Trouble| {
        occurs(trouble) && (turns(trouble) || matches!(trouble, Trouble::Collapses))
    };
    match Trouble::ALL.into_iter().find(is_worth_saying) {
        Some(trouble) => Some(sweep.thresholds(&lines, trouble)),
        None if scale.is_a_choice => None,
        None => Some(sweep.trend(lines.first()?)),
    }
}

struct Sweep<'a> {
    context: &'a Context<'a>,
    key: &'a str,
    /// Of the lines.
    names: Names<'a>,
}

impl Sweep<'_> {
    fn value(&self, row: &Row) -> String {
        self.context.value(self.key, &row.point[self.key])
    }

    /// Lines that turn in the same place are named together.
    fn thresholds(&self, lines: &[Vec<&Row>], trouble: Trouble) -> String {
        let mut groups: IndexMap<Vec<bool>, Vec<&[&Row]>> = IndexMap::new();
        for line in lines {
            let pattern = line.iter().map(|row| trouble.is_in(row)).collect();
            groups.entry(pattern).or_default().push(line);
        }
        let mut parts = Vec::new();
        for (index, group) in groups.values().take(MOST_GROUPS).enumerate() {
            let starts: Vec<&Row> = group.iter().map(|line| line[0]).collect();
            // A figure would hold for only one of several lines.
            let course = self.one_series(group[0], trouble, index == 0, group.len() == 1);
            parts.push(format!("with {}, {course}", self.names.list(&starts)));
        }
        if groups.len() > MOST_GROUPS {
            parts.push("the table has the rest".into());
        }
        format!("W{}.", &parts.join("; ")[1..])
    }

    /// Such as "the system recovers up to rate = 50/s, but it collapses starting at 65/s".
    fn one_series(
        &self,
        line: &[&Row],
        trouble: Trouble,
        is_first: bool,
        with_figures: bool,
    ) -> String {
        let [good, bad] = trouble.words();
        let extent = |row: &Row| {
            if with_figures {
                trouble.extent(row)
            } else {
                String::new()
            }
        };
        let setting = |row: &Row| {
            if is_first {
                self.context.setting(row, self.key)
            } else {
                self.value(row)
            }
        };
        let whole_range = || {
            format!(
                "from {} to {}",
                setting(line[0]),
                self.value(line[line.len() - 1])
            )
        };
        let runs: Vec<&[&Row]> = line
            .chunk_by(|a, b| trouble.is_in(a) == trouble.is_in(b))
            .collect();
        let up_to = |run: &[&Row]| {
            let word = if run.len() == 1 { "at" } else { "up to" };
            format!("{word} {}", setting(run[run.len() - 1]))
        };
        let from = |run: &[&Row]| {
            format!(
                "{} {}",
                if run.len() == 1 { "at" } else { "starting at" },
                self.value(run[0])
            )
        };
        match (&runs[..], trouble.is_in(line[0])) {
            ([_], false) => format!("{good} over the whole range, {}", whole_range()),
            ([_], true) => format!(
                "{} over the whole range, {}",
                trouble.opening_words(),
                whole_range()
            ),
            ([before, after], false) => format!(
                "{good} {}, but {bad} {}{}",
                up_to(before),
                from(after),
                extent(after[0])
            ),
            ([before, after], true) => format!(
                "{} {}{}, but {} {}",
                trouble.opening_words(),
                up_to(before),
                extent(before[before.len() - 1]),
                trouble.recovery_words(),
                from(after)
            ),
            _ => {
                let stretch = |run: &&[&Row]| match run {
                    [first, .., last] => format!("{} to {}", self.value(first), self.value(last)),
                    _ => self.value(run[0]),
                };
                let stretches: Vec<_> = runs
                    .iter()
                    .filter(|run| trouble.is_in(run[0]))
                    .map(stretch)
                    .collect();
                let key = short_key(self.key, &line[0].point);
                format!(
                    "{} only where {key} is {}",
                    trouble.opening_words(),
                    listed(&stretches)
                )
            }
        }
    }

    /// Where nothing turns: how the figures move from one end of the line to the other.
    fn trend(&self, line: &[&Row]) -> String {
        let start = line[0];
        let score = |row: &Row| self.context.setup.score(row);
        let changes_to = |end: &Row| {
            let (own, before) = (score(end), score(start));
            let mut measures: Vec<_> = own
                .differences_from(&before)
                .filter(|change| change.is_sure)
                .map(|change| change.measure)
                .collect();
            measures.retain(|measure| {
                measure.metric.is_some() && figure(start, measure) != figure(end, measure)
            });
            measures.dedup_by(|a, b| a.concern == Concern::Load && b.concern == Concern::Load);
            measures
        };
        let key = short_key(self.key, &start.point);
        let name = self.names.of(start);
        let mut ends = line[1..].iter().rev().map(|end| (end, changes_to(end)));
        let Some((end, measures)) = ends.find(|(_, measures)| !measures.is_empty()) else {
            return format!(
                "With {name}, {} at {}, and the other values up to {} make no clear difference.",
                super::what_happens(self.context, start),
                self.context.setting(start, self.key),
                self.value(line[line.len() - 1])
            );
        };
        let change = |measure| {
            format!(
                "{} goes from {} to {}",
                subject(start, measure),
                figure(start, measure),
                figure(end, measure)
            )
        };
        let changes: Vec<_> = measures.iter().take(2).map(change).collect();
        format!(
            "With {name}, as {key} goes from {} to {}, {}.",
            self.value(start),
            self.value(end),
            joined(&changes)
        )
    }
}
