//! Trying designs: each remedy alone, and then one change at a time to the best, until the budget is spent.

use indexmap::{IndexMap, IndexSet};

use super::designs::{Design, Designs, with_one_remedy_fewer};
use super::harder_cases::HARSHER;
use super::lab::{Lab, Trials};
use super::proposal::Aspect;
use super::standards::{OutageLoad, breaks, is_stable, is_worse};
use crate::analysis::outlasting;
use crate::error::Result;
use crate::judge::{Row, Score, rank};
use crate::search::changes::Change;
use crate::search::subject::{Case, Figures};

/// The gain that makes up for failing in one of the worse cases, in the steps of [`Score::beats_by`].
const COST_PER_FAILED_CASE: f64 = 7.0;
/// The same for one in which it collapses, or lets a backlog grow.
const COST_OF_INSTABILITY: f64 = 20.0;
/// The same for losing more calls on an ordinary day, and for being much slower then. Most days have no incident.
const COST_OF_EVERYDAY_LOSS: f64 = 14.0;
const COST_OF_EVERYDAY_DELAY: f64 = 4.0;
/// The same for each layer that a new timeout leaves working after its caller has given up.
const COST_OF_OUTLASTING: f64 = 4.0;
/// The share of the budget that is spent by the end of each round. The rest is for the figures that are reported.
const ROUNDS: [f64; 4] = [0.27, 0.42, 0.52, 0.58];
/// Designs run in batches of this many, and the budget is checked between batches.
const BATCH: usize = 4;
/// In each round, at most this many designs are tried in the worse cases.
const MOST_LEADERS_CHECKED: usize = 40;
/// The most of the budget that one design's worse cases may take.
const SHARE_FOR_A_RISK: f64 = 0.025;
/// The same for running one of the best again.
const SHARE_PER_FINALIST: f64 = 0.015;
const FINALISTS: usize = 12;
/// A design gets trials of about this many calls in all.
const CALLS_PER_DESIGN: f64 = 2000.0;

/// How one design did.
struct Tried {
    score: Score,
    /// In each of [`Search::cases`].
    rows: Vec<Row>,
    /// What counts against it besides its effort: its load in a total outage, each worse case that it fails, and its cost on an ordinary day.
    /// It is `None` until the design has led, and infinite for one that does harm.
    risk: Option<f64>,
}

pub(super) struct Search<'a> {
    pub lab: &'a Lab<'a>,
    pub designs: &'a Designs<'a>,
    /// The variants that every design is tried in. The first is the one that goes worst.
    pub cases: Vec<&'a Case>,
    /// That one with things worse or a guess wrong. The first are tried, as far as the budget allows.
    pub worse_cases: Vec<&'a Case>,
    pub outage_today: Option<OutageLoad>,
    pub ordinary_day_today: Option<Figures>,
}

type Results = IndexMap<Design, Tried>;

impl Search<'_> {
    /// The most promising designs, the best first, and then any that need state shared between processes.
    pub fn ranked(&self) -> Result<Vec<Design>> {
        let trials = self.trials();
        let mut tried = Results::new();
        let mut next = [vec![Design::new()], self.designs.openings()].concat();
        for (round, share) in ROUNDS.into_iter().enumerate() {
            self.run(&mut tried, next, trials, share)?;
            let is_roomy = self.lab.budget.designs_for(1.0, trials.count) > 200.0;
            let mut leaders = self.best(&tried, 3);
            // What is not yet an improvement may be one step from it.
            leaders.retain(|design| !design.is_empty());
            leaders.truncate(if is_roomy && round < 2 { 2 } else { 1 });
            next = self.neighbours(&leaders, &tried);
        }
        let mut ranked = self.best(&tried, FINALISTS);
        let again = (5 * trials.count)
            .min(self.lab.budget.trials_for(SHARE_PER_FINALIST) as u64 / self.cases.len() as u64);
        if again > trials.count {
            ranked = self.ranked_again(
                &ranked,
                Trials {
                    count: again,
                    ..trials
                },
            )?;
        }
        let mut shared: Vec<&Design> = tried
            .keys()
            .filter(|design| self.designs.needs_sharing(design))
            .collect();
        if !shared.is_empty() {
            ranked.push(self.take_best(&mut shared, &tried, 0.0).clone());
        }
        Ok(ranked)
    }

    fn trials(&self) -> Trials {
        let model = &self.lab.subject.model;
        let affordable = self.lab.budget.trials_for(0.002) as u64;
        Trials {
            count: ((CALLS_PER_DESIGN / model.workload().calls()) as u64)
                .min(affordable)
                .clamp(1, 12),
            seed: model.seed,
            patience_with_storms: 1.0,
        }
    }

    /// A few trials flatter whatever was lucky in them, so the best run again with more, and with more attempts too.
    fn ranked_again(&self, ranked: &[Design], trials: Trials) -> Result<Vec<Design>> {
        let best = &ranked[..ranked.len().min(4)];
        let more_patient = best
            .iter()
            .flat_map(|design| self.designs.more_patient(design).into_iter().take(1));
        let finalists = [Design::new()]
            .into_iter()
            .chain(best.iter().cloned())
            .chain(more_patient)
            .collect();
        let mut finals = Results::new();
        self.run(&mut finals, finalists, trials, f64::INFINITY)?;
        let in_order: IndexSet<Design> = self
            .best(&finals, FINALISTS)
            .into_iter()
            .chain(ranked.iter().cloned())
            .collect();
        Ok(in_order.into_iter().collect())
    }

    /// Each leader with one remedy fewer, and then with one more. Those that did best so far are added first.
    fn neighbours(&self, leaders: &[Design], tried: &Results) -> Vec<Design> {
        let remedies = &self.designs.remedies;
        let in_rank = rank(tried.values().map(|own| &own.score)).into_iter();
        let proven = in_rank
            .take(tried.len() / 2)
            .flat_map(|place| tried.get_index(place).expect("it was ranked").0.clone());
        let order: IndexSet<usize> = proven
            .chain(0..remedies.len())
            .filter(|index| !remedies[*index].needs_sharing)
            .collect();
        let mut order: Vec<(usize, usize)> = order
            .iter()
            .enumerate()
            .map(|(place, index)| {
                let earlier_values = order
                    .iter()
                    .take(place)
                    .filter(|other| remedies[**other].is_like(&remedies[*index]));
                (earlier_values.count(), *index)
            })
            .collect();
        order.sort_by_key(|(earlier_values, _)| *earlier_values);
        let mut designs = Vec::from_iter(leaders.iter().flat_map(with_one_remedy_fewer));
        for (_, index) in order {
            designs.extend(
                leaders
                    .iter()
                    .map(|leader| self.designs.with(leader, index)),
            );
        }
        designs
    }

    /// Runs those of `designs` that are new, in order, until this `share` of the budget is spent.
    fn run(&self, tried: &mut Results, designs: Vec<Design>, trials: Trials, share: f64) -> Result {
        let is_new =
            |design: &Design| !tried.contains_key(design) && self.designs.makes_sense(design);
        let designs: IndexSet<Design> = designs.into_iter().filter(is_new).collect();
        for (number, batch) in Vec::from_iter(designs).chunks(BATCH).enumerate() {
            // Every round may run one batch, so that no search ends with a design that has a needless remedy.
            if number > 0 && self.lab.budget.share_spent() > share {
                break;
            }
            let changes: Vec<_> = batch
                .iter()
                .map(|design| self.designs.changes(design))
                .collect::<Result<_>>()?;
            for (design, rows) in batch
                .iter()
                .zip(self.lab.rows(&changes, &self.cases, trials)?)
            {
                let does_harm = tried.get(&Design::new()).is_some_and(|today| {
                    rows.iter().zip(&today.rows).any(|(new, old)| {
                        is_worse(self.lab.subject, new, old) || (is_stable(old) && !is_stable(new))
                    })
                }) || rows.iter().any(Row::backlog_grows) && !design.is_empty();
                tried.insert(
                    design.clone(),
                    Tried {
                        score: self.lab.score(&rows),
                        rows,
                        risk: does_harm.then_some(f64::INFINITY),
                    },
                );
            }
        }
        // A risk can only count against a design, so it is measured only for one that would otherwise lead.
        for checked in 0..MOST_LEADERS_CHECKED {
            let leader = self
                .take_best(&mut self.candidates(tried), tried, 0.0)
                .clone();
            if tried[&leader].risk.is_some()
                || (checked > 2 && self.lab.budget.share_spent() > share + SHARE_FOR_A_RISK * 2.0)
            {
                break;
            }
            tried[&leader].risk = Some(self.risk_of(&leader, &tried[&leader].rows[0], trials)?);
        }
        Ok(())
    }

    fn risk_of(&self, design: &Design, usual: &Row, trials: Trials) -> Result<f64> {
        let subject = self.lab.subject;
        let changes = self.designs.changes(design)?;
        let outage = if design.is_empty() {
            self.outage_today
        } else {
            self.lab.outage_load(&changes)?
        };
        if !design.is_empty()
            && outage
                .zip(self.outage_today)
                .is_some_and(|(own, today)| !own.is_acceptable(&today))
        {
            return Ok(f64::INFINITY);
        }
        let affordable = self.lab.budget.attempts_for(SHARE_FOR_A_RISK)
            / (2.0 * usual.all_attempts() * trials.count as f64);
        let cases = &self.worse_cases[..self.worse_cases.len().min(affordable as usize)];
        let worse = self.lab.rows_of(&changes, cases, trials)?;
        let is_open_loop = subject.model.workload().is_open_loop();
        let cost = |(case, row): (&&Case, &Row)| {
            if is_stable(usual) && !is_stable(row) {
                return COST_OF_INSTABILITY;
            }
            // An open loop is bound to lose more calls in a harsher incident.
            let is_expected = is_open_loop && case.label == HARSHER;
            // Losing nearly every call is as bad as a collapse.
            let extra_loss = (row.failed_share() - usual.failed_share()).clamp(0.0, 1.0);
            let cost =
                COST_PER_FAILED_CASE + extra_loss * (COST_OF_INSTABILITY - COST_PER_FAILED_CASE);
            cost * f64::from(!is_expected && breaks(subject, usual, row))
        };
        Ok(outage.map_or(0.0, |own| own.cost())
            + cases.iter().zip(&worse).map(cost).sum::<f64>()
            + self.everyday_cost(&changes)?
            + self.cost_of_outlasting(&changes))
    }

    fn everyday_cost(&self, changes: &[Change]) -> Result<f64> {
        let Some(today) = self
            .ordinary_day_today
            .as_ref()
            .filter(|_| !changes.is_empty())
        else {
            return Ok(0.0);
        };
        let costs = self
            .lab
            .with_no_incident(changes)?
            .map_or(Vec::new(), |own| own.everyday_costs(today));
        let cost = |aspect: &Aspect| {
            if *aspect == Aspect::Lost {
                COST_OF_EVERYDAY_LOSS
            } else {
                COST_OF_EVERYDAY_DELAY
            }
        };
        Ok(costs.iter().map(cost).sum())
    }

    fn cost_of_outlasting(&self, changes: &[Change]) -> f64 {
        if !changes.iter().any(|change| change.is_of("timeout")) {
            return 0.0;
        }
        let model = self.lab.subject.model_of(self.designs.case, changes);
        model.map_or(0.0, |model| {
            COST_OF_OUTLASTING * outlasting(&model).len() as f64
        })
    }

    fn candidates<'t>(&self, tried: &'t Results) -> Vec<&'t Design> {
        let is_one = |(design, own): &(&Design, &Tried)| {
            own.risk != Some(f64::INFINITY)
                && !self.designs.needs_sharing(design)
                && !has_a_needless_remedy(design, tried)
        };
        tried
            .iter()
            .filter(is_one)
            .map(|(design, _)| design)
            .collect()
    }

    /// Removes the best of `designs` and returns it. A larger or riskier change is better only if it gains more than it costs.
    fn take_best<'d>(
        &self,
        designs: &mut Vec<&'d Design>,
        tried: &Results,
        unknown_risk: f64,
    ) -> &'d Design {
        let cost = |design: &Design| {
            self.designs.effort(design) + tried[design].risk.unwrap_or(unknown_risk)
        };
        designs.sort_by_cached_key(|design| cost(design).to_bits());
        let mut best = 0;
        for (index, design) in designs.iter().enumerate().skip(1) {
            if tried[*design].score.beats_by(
                &tried[designs[best]].score,
                cost(design) - cost(designs[best]),
            ) {
                best = index;
            }
        }
        designs.remove(best)
    }

    fn best(&self, tried: &Results, count: usize) -> Vec<Design> {
        // A design whose risk is unknown is taken to be as risky as the worst that is known.
        let known = tried
            .values()
            .filter_map(|own| own.risk)
            .filter(|risk| risk.is_finite());
        let unknown_risk = known.fold(0.0, f64::max);
        let mut left = self.candidates(tried);
        (0..count.min(left.len()))
            .map(|_| self.take_best(&mut left, tried, unknown_risk).clone())
            .collect()
    }
}

/// Whether it does no better than the same design with one remedy fewer, where that one has no risk to remove.
fn has_a_needless_remedy(design: &Design, tried: &Results) -> bool {
    with_one_remedy_fewer(design).any(|smaller| {
        tried.get(&smaller).is_some_and(|smaller| {
            smaller.risk.unwrap_or(0.0) == 0.0 && !tried[design].score.beats_by(&smaller.score, 0.0)
        })
    })
}
