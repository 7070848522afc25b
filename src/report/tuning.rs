//! What `tune` found.

use super::clauses::failed_calls;
use crate::settings::toml_text;

use super::charts::{self, Chart};
use super::figures::{goal_in_words, listed, settings_of};
use super::page::{Block, Fact, Grid, Page};
use super::requirements::{conditions, only_successes};
use crate::judge::{Owner, Row, as_setting};
use crate::metrics::{Metric, MetricUnit};
use crate::search::{Searches, Tipping, Tuned};

impl Searches {
    /// The winners or the tipping points, in words and tables.
    pub fn page(&self) -> Page {
        let mut page = Page {
            footer: self.footer(),
            ..Page::default()
        };
        for tuned in &self.tuned {
            add_tuned(&mut page, tuned);
        }
        let of_tipping_points = self
            .tipping_points
            .iter()
            .flat_map(|tipping| &tipping.diagnostics);
        page.push(Block::Facts(
            of_tipping_points
                .map(|found| Fact::new("Warning", found.to_string()))
                .collect(),
        ));
        page.push(Block::Verdict(
            self.tipping_points
                .iter()
                .flat_map(tipping_sentences)
                .collect(),
        ));
        page
    }

    /// The Pareto front of the candidates, or the chance of collapse at each value tried.
    pub fn chart(&self) -> Chart {
        if self.tuned.is_empty() {
            charts::tipping(&self.tipping_points, &self.footer())
        } else {
            charts::pareto(&self.tuned, &self.footer())
        }
    }

    fn footer(&self) -> String {
        format!(
            "{} · seed {} · {} trials · retrystorm {}",
            self.name, self.seed, self.trials, self.version
        )
    }
}

fn add_tuned(page: &mut Page, tuned: &Tuned) {
    let row = &tuned.confirmed;
    let aim = if tuned.maximize { "greatest" } else { "least" };
    let mut heading = format!("{}: {aim} {}", tuned.policy, tuned.goal);
    if !row.requirements.is_empty() {
        heading += &format!(" with {}", conditions(&row.requirements));
    }
    let label = if row.meets_requirements() {
        "Winner"
    } else {
        "Closest"
    };
    let winner = row
        .point()
        .map(|(key, value)| Fact::new(label, format!("{key} = {value}")));
    let notes = tuned
        .warnings
        .iter()
        .map(|warning| Fact::new("Warning", warning));
    page.push(Block::Heading(heading));
    page.push(Block::Facts(winner.collect()));
    let tables: Vec<_> = tuned
        .tables
        .iter()
        .map(|(name, settings)| toml_text::table(&["policy", name], settings))
        .collect();
    page.push(Block::Code("toml", tables.join("\n")));
    page.push(Block::Facts(notes.collect()));
    page.push(Block::Grid(figures(tuned)));
    let mut lines = Vec::from_iter(runner_up(tuned));
    lines.extend(standing(tuned));
    if row.mean(Metric::Collapsed) > 0.0 {
        let share = MetricUnit::Share.show(row.mean(Metric::Collapsed));
        lines.push(format!(
            "Even these settings collapse in {share} of trials."
        ));
    }
    for (name, group) in &row.background {
        if group.get(Metric::Lost).is_some_and(|lost| lost.mean > 0.0) {
            let harm = failed_calls(row, &Owner::Background(name.clone()));
            lines.push(format!("Background `{name}` is harmed: {harm}."));
        }
    }
    let of_goal = tuned
        .objective
        .statistic()
        .map(|statistic| (&tuned.goal, statistic));
    let required = tuned
        .requirements
        .iter()
        .map(|requirement| (&requirement.text, &requirement.statistic));
    for (subject, statistic) in of_goal.into_iter().chain(required) {
        lines.extend(only_successes(subject, statistic, &[row]));
    }
    page.push(Block::Verdict(lines));
}

fn figures(tuned: &Tuned) -> Grid {
    let mut headers = vec![tuned.goal.as_str()];
    let mut cells = vec![goal_in_words(tuned, &tuned.confirmed.point, tuned.value)];
    for metric in [
        tuned.load_metric,
        Metric::AttemptsPerCall,
        Metric::Lost,
        tuned.time_metric,
        Metric::Collapsed,
    ] {
        let is_unjudged = metric == Metric::Collapsed && tuned.confirmed.get(metric).is_none();
        if metric.to_string() == tuned.goal || is_unjudged {
            continue;
        }
        headers.push(metric.heading());
        cells.push(
            tuned
                .confirmed
                .get(metric)
                .map_or("–".into(), |summary| metric.unit().with_spread(summary)),
        );
    }
    let caption = format!(
        "Measured on fresh seeds (--seed {}), after {} candidates ran in full.",
        tuned.fresh_seed,
        tuned.candidates.len()
    );
    Grid {
        caption,
        ..Grid::new(&headers, 0, [cells])
    }
}

/// How the winner stands against the requirements, if there are any.
fn standing(tuned: &Tuned) -> Option<String> {
    let checks = &tuned.confirmed.requirements;
    if checks.is_empty() {
        return None;
    }
    let failures = failures(tuned, &tuned.confirmed);
    Some(
        if failures.is_empty() && checks.iter().any(|check| check.too_few_trials) {
            "It meets every requirement on fresh seeds, but the trials are too few to be sure; raise --trials.".into()
        } else if failures.is_empty() {
            "It meets every requirement on fresh seeds.".into()
        } else if tuned.candidates[0].meets_requirements {
            format!(
                "It met the requirements in the search, but on fresh seeds it fails {failures}, and no runner-up passes; raise --trials."
            )
        } else {
            format!(
                "Nothing that was tried meets the requirements. This came closest, and fails {failures}."
            )
        },
    )
}

fn runner_up(tuned: &Tuned) -> Option<String> {
    let first = tuned.passed_over.first()?;
    Some(format!(
        "This is a runner-up. The best in the search, {}, fails {} on fresh seeds.",
        settings_of(&first.point),
        failures(tuned, first)
    ))
}

/// Each requirement that `row` fails, with its value.
fn failures(tuned: &Tuned, row: &Row) -> String {
    let mut failures = Vec::new();
    for (requirement, check) in tuned.requirements.iter().zip(&row.requirements) {
        if !check.met {
            let unit = requirement.statistic.metric.unit();
            let value = check
                .value
                .map_or("missing".into(), |value| unit.show(value));
            failures.push(format!(
                "`{}` (the value is {value}{})",
                check.condition,
                check.hidden_cause()
            ));
        }
    }
    listed(&failures)
}

fn tipping_sentences(tipping: &Tipping) -> Vec<String> {
    let mut sentences = vec![where_it_tips(tipping)];
    if let Some(probe) = tipping.probes.iter().find(|probe| probe.starts_unhealthy) {
        sentences.push(format!(
            "At {} = {}, some trials of {} are down even before the fault or phase.",
            tipping.key,
            as_setting(&probe.value),
            tipping.policy
        ));
    }
    sentences
}

fn where_it_tips(tipping: &Tipping) -> String {
    let Tipping { policy, key, .. } = tipping;
    let risk = MetricUnit::Share.show(tipping.risk);
    let (value, safe_side, risky_side) = match (
        &tipping.highest_recovering,
        &tipping.lowest_recovering,
    ) {
        (Some(highest), _) => (highest, "up to", "Above"),
        (_, Some(lowest)) => (lowest, "from", "Below"),
        _ => {
            return format!(
                "{policy} collapses in at least {risk} of trials at both ends of the range of {key}."
            );
        }
    };
    if tipping
        .probes
        .iter()
        .all(|probe| probe.collapsed.mean < tipping.risk)
    {
        let ends = [tipping.probes.first(), tipping.probes.last()]
            .into_iter()
            .flatten();
        let ends: Vec<_> = ends.map(|probe| as_setting(&probe.value)).collect();
        return format!(
            "{policy} recovers at both ends of the range, {key} = {}.",
            listed(&ends)
        );
    }
    let interval = match &tipping.interval {
        [Some(low), Some(high)] => format!("95%: {} to {}", as_setting(low), as_setting(high)),
        [Some(low), None] => format!("95%: at least {}", as_setting(low)),
        [None, Some(high)] => format!("95%: at most {}", as_setting(high)),
        [None, None] => "too few trials for an interval".into(),
    };
    format!(
        "{policy} recovers {safe_side} {key} = {} ({interval}). {risky_side} that, at least {risk} of trials are still down when the run ends.",
        as_setting(value)
    )
}
