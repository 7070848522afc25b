//! What happens to the first row, which row does best, and at what price.

use indexmap::IndexSet;

use crate::judge::{Concern, Contrast, Measure, Row};
use crate::report::clauses::{clause, figure, outcome, ratio, texts};
use crate::report::context::Context;
use crate::report::figures::{capitalized, joined};
use crate::report::names::Names;
use crate::results::Contest;
use crate::scenario::VARIANT;

/// A row that loses a larger share of its calls than this is not called best, unless the requirements allow it.
const HEAVY_LOSS: f64 = 0.05;
/// A time or a load has to be this many times a rival's to count as a price.
const NOTABLE_COST: f64 = 1.15;

/// Words one contest.
pub(super) struct ContestText<'a> {
    context: &'a Context<'a>,
    contest: &'a Contest<'a>,
    names: Names<'a>,
    /// The measures in which the reader has been told the first row's figure.
    mentioned: Vec<Measure>,
}

impl<'a> ContestText<'a> {
    pub fn new(context: &'a Context<'a>, contest: &'a Contest<'a>) -> Self {
        Self {
            context,
            contest,
            names: Names::among(context, &contest.rows),
            mentioned: Vec::new(),
        }
    }

    fn first(&self) -> &'a Row {
        self.contest.rows[0]
    }

    /// Such as "no-retries, 12.3k of 108k calls fail (11.4%)". It names every row that collapses.
    pub fn first_row(&mut self) -> String {
        let first = self.first();
        let mut clauses = outcome(first, self.context.model());
        for gain in self.gains() {
            if clauses.len() < 3
                && first.runaway.is_none()
                && clauses.iter().all(|clause| clause.measure != gain)
            {
                clauses.push(clause(first, &gain));
            }
        }
        self.mentioned = clauses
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
        // The best row's collapses come next, if they differ from the first row's.
        let mut collapsing = others_that(|row| row.collapses() > 0);
        collapsing.retain(|row| {
            !std::ptr::eq(*row, self.contest.best()) || row.collapses() == first.collapses()
        });
        if !collapsing.is_empty() {
            let how_often = match collapsing[..] {
                _ if collapsing
                    .iter()
                    .all(|row| row.collapses() == row.trial_count()) =>
                {
                    String::new()
                }
                [only] => format!(" in {} of {} trials", only.collapses(), only.trial_count()),
                _ => " in some trials".into(),
            };
            let verb = if first.collapses() > 0 {
                "it also collapses"
            } else {
                "the system collapses"
            };
            text += &format!("; {verb}{how_often} with {}", self.names.list(&collapsing));
        }
        let running_away = others_that(|row| row.runaway.is_some());
        if !running_away.is_empty() {
            text += &format!(
                "; with {}, the retries run away",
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
        } else if best.point.len() == 1 && best.point.contains_key(VARIANT) {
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
        let step = self.policy_alone().filter(|_| opening.is_empty());
        let next = self.runner_up().filter(|_| step.is_none());
        let cheapest = self.cheapest();
        let score = |row: &Row| self.context.setup.score(row);
        let rival = (step.as_ref().map(|(halfway, _)| *halfway))
            .or(next.map(|(next, _)| next))
            .or(cheapest);
        let deciding = rival
            .and_then(|rival| score(best).contrast(&score(rival)))
            .filter(|contrast| contrast.measure.metric.is_some());
        let mut main = format!(
            "{opening}{}",
            self.winner(
                cheapest.is_some(),
                deciding.as_ref().map(|contrast| &contrast.measure)
            )
        );
        if let Some((_, step)) = step {
            main = format!("{step}; {main}");
        }
        if let Some((next, measure)) = next {
            main += &format!(
                "; next is {}, where {}",
                self.names.of(next),
                clause(next, measure).text
            );
        }
        let mut parts = vec![main];
        parts.extend(self.price(cheapest));
        if parts.len() > room {
            parts = vec![parts.join("; ")];
        }
        parts.iter().map(|part| capitalized(part) + ".").collect()
    }

    fn differences(&self, row: &Row, other: &Row) -> Vec<Contrast> {
        let [own, theirs] = [row, other].map(|row| self.context.setup.score(row));
        let found = own.differences_from(&theirs);
        found
            .filter(|contrast| contrast.measure.metric.is_some())
            .collect()
    }

    /// The first two measures in which the best row does better than the first row.
    fn gains(&self) -> Vec<Measure> {
        let mut gains = self.differences(self.contest.best(), self.first());
        gains.retain(|contrast| contrast.is_better);
        if gains.iter().any(|contrast| contrast.is_sure) {
            gains.retain(|contrast| contrast.is_sure);
        }
        // More attempts nearly always go with more 429s, so one of the two says enough.
        gains.dedup_by(|a, b| {
            a.measure.concern == Concern::Load && b.measure.concern == Concern::Load
        });
        gains.into_iter().take(2).map(|gain| gain.measure).collect()
    }

    /// The measures in which the best row surely does much worse than `rival`: at most one load, and one other.
    fn costs(&self, rival: &Row) -> Vec<Measure> {
        let best = self.contest.best();
        let worse = self
            .differences(best, rival)
            .into_iter()
            .filter(|cost| cost.is_sure && !cost.is_better);
        let mut costs: Vec<Measure> = worse.map(|cost| cost.measure).collect();
        costs.retain(|cost| cost.counts_failures() || ratio(best, rival, cost) >= NOTABLE_COST);
        // The latency of a row that collapses is that of a few lucky calls.
        costs.retain(|cost| cost.concern != Concern::Time || rival.collapses() == 0);
        let (loads, others): (Vec<_>, Vec<_>) = costs
            .into_iter()
            .partition(|cost| cost.concern == Concern::Load);
        let heaviest = loads
            .into_iter()
            .rev()
            .max_by(|a, b| ratio(best, rival, a).total_cmp(&ratio(best, rival, b)));
        others.into_iter().take(1).chain(heaviest).collect()
    }

    /// Of the rows that fail no more than the best and are only slower, the one that makes least load, if that is much less.
    fn cheapest(&self) -> Option<&'a Row> {
        let best = self.contest.best();
        let is_only_slower = |row: &&Row| {
            let first = self
                .context
                .setup
                .score(best)
                .differences_from(&self.context.setup.score(row))
                .next();
            first.is_none_or(|first| first.measure.concern >= Concern::Time)
        };
        let saving = |row: &'a Row| {
            let load = self
                .costs(row)
                .into_iter()
                .find(|cost| cost.concern == Concern::Load)?;
            Some((row, ratio(best, row, &load)))
        };
        let savings = self
            .contest
            .rows
            .iter()
            .copied()
            .filter(is_only_slower)
            .filter_map(saving);
        savings
            .rev()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(row, _)| row)
    }

    /// Such as "the best is paced: the last call ends after 8.0 s, and no attempt gets a 429".
    ///
    /// With `has_trade_off`, a slower row makes much less load. `deciding` is what puts the next row behind.
    fn winner(&self, has_trade_off: bool, deciding: Option<&Measure>) -> String {
        let Contest { leaders, close, .. } = self.contest;
        let best = self.contest.best();
        let is_failing = !best.meets_requirements()
            || best.collapses() > 0
            || (best.requirements.is_empty() && best.failed_share() > HEAVY_LOSS);
        let rank = match (is_failing, has_trade_off) {
            (true, _) => "least bad",
            (false, true) => "quickest",
            (false, false) => "best",
        };
        let mut text = match &leaders[1..] {
            [] => format!("the {rank} is {}", self.names.of(best)),
            _ if let Some(shared) = self.what_leaders_share() => format!("the {rank} is {shared}"),
            tied => format!(
                "the {rank} is {}, tied with {}",
                self.names.of(best),
                self.names.list(tied)
            ),
        };
        let figures = self.winning_figures(deciding);
        if !figures.is_empty() {
            text += &format!(": {}", joined(&figures));
        }
        if !close.is_empty() {
            text += &format!(
                "; its lead over {} could be chance, with this many trials",
                self.names.list(close)
            );
        }
        text
    }

    /// Such as "ejection, with any policy", if the leaders are all the rows at one point or of one policy.
    fn what_leaders_share(&self) -> Option<String> {
        let Contest { rows, leaders, .. } = self.contest;
        let best = self.contest.best();
        let are_just = |is_like: &dyn Fn(&&&Row) -> bool| {
            leaders.iter().all(|row| is_like(&row))
                && rows.iter().filter(is_like).count() == leaders.len()
        };
        if are_just(&|row| row.point == best.point) {
            let of_its_policy: Vec<&Row> = rows
                .iter()
                .copied()
                .filter(|row| row.policy == best.policy)
                .collect();
            Some(format!(
                "{}, with any policy",
                Names::among(self.context, &of_its_policy).of(best)
            ))
        } else {
            are_just(&|row| row.policy == best.policy)
                .then(|| format!("{}, with any of the other settings", best.policy))
        }
    }

    /// The best row's failures, and what it gains over the first row. Nothing that the reader has had already.
    fn winning_figures(&self, deciding: Option<&Measure>) -> Vec<String> {
        let (best, first) = (self.contest.best(), self.first());
        let gains = self.gains();
        let is_mentioned = |measure: &Measure| self.mentioned.contains(measure);
        let adds_information = |measure: &Measure| {
            !is_mentioned(measure) || figure(best, measure) != figure(first, measure)
        };
        let failures = outcome(best, self.context.model())
            .into_iter()
            .map(|clause| clause.measure);
        let failures =
            failures.filter(|measure| measure.concern.is_a_failure() && best.loses_calls());
        let mut measures: IndexSet<Measure> = gains.iter().take(1).cloned().collect();
        measures.extend(failures.chain(deciding.cloned()).filter(adds_information));
        measures.extend(gains.iter().cloned());
        measures.truncate(3);
        measures.sort_by(|a, b| a.concern.cmp(&b.concern));
        let in_words = |measure: &Measure| {
            let text = clause(best, measure).text;
            if gains.first() == Some(measure) && !is_mentioned(measure) && first.runaway.is_none() {
                format!(
                    "{text} (compared with {} for {})",
                    figure(first, measure),
                    self.names.of(first)
                )
            } else {
                text
            }
        };
        measures.iter().map(in_words).collect()
    }

    /// Where the best row has another policy and another variant than the first: what its policy does without that variant.
    fn policy_alone(&self) -> Option<(&'a Row, String)> {
        let (best, first) = (self.contest.best(), self.first());
        let mut rows = self.contest.rows.iter();
        let halfway = rows.find(|row| row.policy == best.policy && row.point == first.point)?;
        if best.policy == first.policy
            || best.point == first.point
            || halfway.runaway.is_some()
            || first.failed_calls() == 0.0
        {
            return None;
        }
        let loss = self
            .mentioned
            .iter()
            .find(|measure| measure.concern == Concern::Loss)?;
        let differs = self
            .differences(halfway, first)
            .iter()
            .any(|change| change.measure == *loss && change.is_sure);
        let figures = if differs {
            clause(halfway, loss).text
        } else {
            "there is no clear change".into()
        };
        Some((
            halfway,
            format!(
                "with {} in place of {}, {figures}",
                best.policy, first.policy
            ),
        ))
    }

    /// The next row and what puts it behind, unless the sentence is about ties or the reader has had that row.
    fn runner_up(&self) -> Option<(&'a Row, &'a Measure)> {
        let (next, contrast) = self.contest.next.as_ref()?;
        let adds_information = !std::ptr::eq(*next, self.first())
            && next.runaway.is_none()
            && next.collapses() == 0
            && contrast.measure.metric.is_some();
        let is_next = self.contest.close.is_empty() && self.contest.leaders.len() == 1;
        (adds_information && is_next).then_some((*next, &contrast.measure))
    }

    /// Where the best row is worse than one other row: `cheapest` if given, otherwise the first row, or the runner-up if the
    /// first row is the best.
    fn price(&self, cheapest: Option<&Row>) -> Option<String> {
        let best = self.contest.best();
        let rival = cheapest.unwrap_or(match &self.contest.next {
            Some((next, _)) if std::ptr::eq(best, self.first()) => next,
            _ => self.first(),
        });
        let in_words = |cost: &Measure| {
            format!(
                "{}, against {}",
                clause(best, cost).text,
                figure(rival, cost)
            )
        };
        let mut costs: Vec<_> = self.costs(rival).iter().map(in_words).collect();
        *costs.first_mut().filter(|_| rival.runaway.is_none())? +=
            &format!(" with {}", self.names.of(rival));
        Some(format!("the price is that {}", joined(&costs)))
    }
}
