//! What happens to the first row, which row does best, and at what price.

use crate::judge::{Concern, Contrast, Measure, Owner, Row};
use crate::report::clauses::{Clause, clause, figure, outcome, texts};
use crate::report::context::Context;
use crate::report::figures::{capitalized, joined};
use crate::report::names::Names;
use crate::results::Contest;

/// A row that loses a larger share of its calls than this is not called best, unless the requirements allow it.
const HEAVY_LOSS: f64 = 0.05;

/// Words one contest.
pub(super) struct Sayer<'a> {
    context: &'a Context<'a>,
    contest: &'a Contest<'a>,
    names: Names<'a>,
    /// The measures in which the reader has been told the first row's figure.
    told: Vec<Measure>,
}

impl<'a> Sayer<'a> {
    pub fn new(context: &'a Context<'a>, contest: &'a Contest<'a>) -> Self {
        Self {
            context,
            contest,
            names: Names::among(context, &contest.rows),
            told: Vec::new(),
        }
    }

    fn first(&self) -> &'a Row {
        self.contest.rows[0]
    }

    /// Such as "no-retries, 12.3k of 108k calls fail (11.4%)". It names every row that collapses.
    pub fn first_row(&mut self) -> String {
        let first = self.first();
        let mut clauses = outcome(first, self.context.model());
        let gains = self.differences(self.contest.best(), first, true);
        for gain in gains.iter().filter(|_| first.runaway.is_none()) {
            if clauses.len() < 3 && clauses.iter().all(|clause| clause.measure != gain.measure) {
                clauses.push(clause(first, &gain.measure));
            }
        }
        self.told = clauses
            .iter()
            .map(|clause| clause.measure.clone())
            .collect();
        let mut text = format!("{}, {}", self.names.of(first), joined(&texts(&clauses)));
        let others_that = |holds: fn(&&Row) -> bool| -> Vec<&Row> {
            self.contest.rows[1..]
                .iter()
                .copied()
                .filter(holds)
                .collect()
        };
        let collapsing = others_that(|row| row.collapses() > 0);
        if !collapsing.is_empty() {
            let is_rare = collapsing
                .iter()
                .any(|row| row.collapses() < row.trial_count());
            text += &format!(
                "; {} {}with {}",
                if first.collapses() > 0 {
                    "it also collapses"
                } else {
                    "the system collapses"
                },
                if is_rare {
                    "in some or all trials "
                } else {
                    ""
                },
                self.names.list(&collapsing)
            );
        }
        let running_away = others_that(|row| row.runaway.is_some());
        if !running_away.is_empty() {
            text += &format!(
                "; with {}, the retries never end",
                self.names.list(&running_away)
            );
        }
        text
    }

    /// At most `room` sentences. With several cases, they say which one they are about.
    pub fn best_row(&self, has_one_case: bool, room: usize) -> Vec<String> {
        let Contest { rows, leaders, .. } = self.contest;
        let best = self.contest.best();
        if rows.len() == 1 || best.runaway.is_some() {
            return Vec::new();
        }
        if best.trial_count() == 1 {
            return vec![
                "One trial cannot tell a difference from chance, so no row is called best.".into(),
            ];
        }
        let place = self.names.shared_settings(best);
        let opening = if has_one_case || place.is_empty() {
            String::new()
        } else if best.point.len() == 1 && best.point.contains_key(crate::scenario::VARIANT) {
            format!("in {place}, ")
        } else {
            format!("at {place}, ")
        };
        if leaders.len() == rows.len() {
            let text = format!(
                "{opening}there is no clear difference between {}.",
                self.names.list(rows)
            );
            return vec![capitalized(&text)];
        }
        let mut main = format!("{opening}{}", self.winner());
        if let Some(step) = self.policy_alone().filter(|_| opening.is_empty()) {
            main = format!("{step}; {main}");
        }
        let mut parts = vec![main];
        parts.extend(self.price());
        if self.contest.close.is_empty() && parts.len() < room {
            parts.extend(self.runner_up());
        }
        if parts.len() > room {
            parts = vec![parts.join("; ")];
        }
        parts.iter().map(|part| capitalized(part) + ".").collect()
    }

    /// The first two measures in which `row` does better than `other`, or else surely worse.
    fn differences(&self, row: &Row, other: &Row, is_better: bool) -> Vec<Contrast> {
        let [own, theirs] = [row, other].map(|row| self.context.setup.score(row));
        let mut found: Vec<Contrast> = own.differences_from(&theirs).collect();
        found.retain(|contrast| {
            contrast.measure.metric.is_some() && contrast.is_better == is_better
        });
        if found.iter().any(|contrast| contrast.is_sure) || !is_better {
            found.retain(|contrast| contrast.is_sure);
        }
        // More attempts nearly always go with more 429s, so one of the two says enough.
        found.dedup_by(|a, b| {
            a.measure.concern == Concern::Load && b.measure.concern == Concern::Load
        });
        found.truncate(2);
        found
    }

    /// Such as "the best is paced: the last call ends after 8.0 s, and no attempt gets a 429".
    fn winner(&self) -> String {
        let Contest { leaders, close, .. } = self.contest;
        let best = self.contest.best();
        let is_failing = !best.meets_requirements()
            || best.collapses() > 0
            || (best.requirements.is_empty() && best.failed_share() > HEAVY_LOSS);
        let rank = if is_failing { "least bad" } else { "best" };
        let is_first = std::ptr::eq(best, self.first());
        let mut text = match &leaders[1..] {
            [] => format!("the {rank} is {}", self.names.of(best)),
            tied => format!(
                "the {rank} is {}, tied with {}",
                self.names.of(best),
                self.names.list(tied)
            ),
        };
        let figures = self.winning_figures(is_first);
        if !figures.is_empty() {
            text += &format!(": {}", joined(&figures));
        }
        if !close.is_empty() {
            let verb = if close.len() == 1 { "is" } else { "are" };
            text += &format!("; {} {verb} too close to call", self.names.list(close));
        }
        text
    }

    /// The best row's failures, and what it gains over the first row. Nothing that the reader has had already.
    fn winning_figures(&self, is_first: bool) -> Vec<String> {
        let (best, first) = (self.contest.best(), self.first());
        let gains = self.differences(best, first, true);
        let is_told = |measure: &Measure| self.told.contains(measure);
        let is_a_gain = |measure: &Measure| gains.iter().any(|gain| gain.measure == *measure);
        let mut clauses: Vec<Clause> = gains
            .iter()
            .map(|gain| clause(best, &gain.measure))
            .collect();
        for own in outcome(best, self.context.model()) {
            let is_news = if is_told(&own.measure) {
                figure(best, &own.measure) != figure(first, &own.measure)
            } else {
                is_first || own.measure.concern.is_a_failure()
            };
            if is_news
                && !is_a_gain(&own.measure)
                && (is_first || own.measure.concern != Concern::Time)
            {
                clauses.push(own);
            }
        }
        clauses.sort_by_key(|clause| clause.measure.concern);
        clauses.truncate(3);
        let with_baseline = |clause: &Clause| {
            if is_a_gain(&clause.measure) && !is_told(&clause.measure) && first.runaway.is_none() {
                format!(
                    "{} ({} with {})",
                    clause.text,
                    figure(first, &clause.measure),
                    self.names.of(first)
                )
            } else {
                clause.text.clone()
            }
        };
        clauses.iter().map(with_baseline).collect()
    }

    /// Where the best row has another policy and another variant than the first: what its policy does without that variant.
    fn policy_alone(&self) -> Option<String> {
        let (best, first) = (self.contest.best(), self.first());
        let mut rows = self.contest.rows.iter();
        let halfway = rows.find(|row| row.policy == best.policy && row.point == first.point)?;
        if best.policy == first.policy || best.point == first.point || halfway.runaway.is_some() {
            return None;
        }
        let loss = (self.told.iter())
            .find(|measure| measure.concern == Concern::Loss && measure.owner == Owner::Workload)?;
        let [own, before] = [halfway, first].map(|row| self.context.setup.score(row));
        let change = own
            .differences_from(&before)
            .find(|contrast| contrast.measure == *loss);
        let text = clause(halfway, loss).text;
        (first.failed_calls() > 0.0).then(|| match change {
            Some(change) if change.is_sure => {
                format!("with {} and no other change, {text}", best.policy)
            }
            _ => format!(
                "with {} and no other change, about as many fail",
                best.policy
            ),
        })
    }

    /// What the best row does worse than the first, or than the next if it is the first itself.
    fn price(&self) -> Option<String> {
        let best = self.contest.best();
        let rival = match &self.contest.next {
            Some((next, _)) if std::ptr::eq(best, self.first()) => next,
            _ => self.first(),
        };
        let cost = self
            .differences(best, rival, false)
            .into_iter()
            .next()
            .filter(|_| rival.runaway.is_none())?;
        let whose = if std::ptr::eq(rival, self.first()) && !self.told.is_empty() {
            String::new()
        } else {
            format!(" with {}", self.names.of(rival))
        };
        Some(format!(
            "the price is that {}, against {}{whose}",
            clause(best, &cost.measure).text,
            figure(rival, &cost.measure)
        ))
    }

    /// Such as "next is retry-after: the last call ends after 8.7 s".
    fn runner_up(&self) -> Option<String> {
        let (next, contrast) = self.contest.next.as_ref()?;
        let is_news = !std::ptr::eq(*next, self.first())
            && next.runaway.is_none()
            && contrast.measure.metric.is_some();
        is_news.then(|| {
            format!(
                "with {}, which is next, {} against {}",
                self.names.of(next),
                clause(next, &contrast.measure).text + ",",
                figure(self.contest.best(), &contrast.measure)
            )
        })
    }
}
