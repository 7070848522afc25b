//! The one way to say which of two rows is better.
//!
//! Verdicts, `tune`, `advise`, `export` and the choice of rows to chart all compare scores. A score is a row's value in
//! each [`Measure`], and the first measure in which two rows really differ decides between them.

use indexmap::{IndexMap, IndexSet};

use super::certainty::{Certainty, Sample};
use super::measure::{Concern, HARMFUL_SLOWDOWN, Measure, Owner};
use super::requirement::Requirement;
use super::row::Row;
use super::statistic::Statistic;
use super::summary::{Difference, Summary};
use super::values::{TrialValues, ValueColumn};
use crate::metrics::Metric;
use crate::trial::Model;

#[derive(Clone, Debug)]
pub(crate) struct Score {
    /// A measure that is absent is zero.
    figures: IndexMap<Measure, ScoredFigure>,
    is_open_loop: bool,
    /// More trials could change whether the row meets its requirements.
    is_near_a_bound: bool,
}

#[derive(Clone, Debug, Default)]
struct ScoredFigure {
    mean: f64,
    /// Each trial's value, for a paired test.
    trials: Option<ValueColumn>,
    /// The metric's summary, and what it is divided by to give `mean`. With neither this nor trials, any difference between means counts.
    summary: Option<(Summary, f64)>,
}

/// The measure that decides between two rows.
#[derive(Clone, Debug)]
pub(crate) struct Contrast {
    pub measure: Measure,
    /// Whether the first of the two rows is the better.
    pub is_better: bool,
    /// Whether another seed would show it too.
    pub is_sure: bool,
}

static ZERO: ScoredFigure = ScoredFigure {
    mean: 0.0,
    trials: None,
    summary: None,
};

/// The rows that do best in one measure.
pub(crate) struct Lead {
    pub measure: Measure,
    /// Indexes of scores: the one with the best mean, and then any that no other clearly beats.
    pub leaders: Vec<usize>,
    /// The best of the rest, and its values minus those of a row that beats it, if the scores have trials.
    pub next: Option<(usize, Option<Difference>)>,
}

impl Score {
    /// From the means alone. `model` is that of any row of the same scenario.
    pub fn of_means(row: &Row, model: &Model) -> Self {
        let mut score = Self {
            figures: IndexMap::new(),
            is_open_loop: model.workload().is_open_loop(),
            is_near_a_bound: row.is_near_a_bound(),
        };
        let shortfall = row.requirements.iter().map(|check| check.shortfall).sum();
        for (concern, value) in [
            (Concern::RanAway, row.runaway.is_some().into()),
            (
                Concern::FailsRequirements,
                (!row.meets_requirements()).into(),
            ),
            (Concern::Shortfall, shortfall),
        ] {
            score.set(Measure::of_concern(concern), value);
        }
        for measure in Measure::all_of(row, model) {
            let value = match summary_in(row, &measure) {
                Some((summary, divisor)) => summary.mean / divisor,
                // No trial has a time if no call succeeds.
                None if measure.concern == Concern::Time => f64::INFINITY,
                None => 0.0,
            };
            score.set(measure, value);
        }
        score
    }

    /// From what a saved result keeps of a row. Differences are tested, though not trial by trial.
    pub fn of_summaries(row: &Row, model: &Model) -> Self {
        let mut score = Self::of_means(row, model);
        score.set(Measure::of_concern(Concern::Shortfall), 0.0);
        for (measure, figure) in &mut score.figures {
            figure.summary = summary_in(row, measure);
        }
        score
    }

    pub fn of_trials(row: &Row, model: &Model, values: &TrialValues) -> Self {
        Self::of_means(row, model).with_trials(row, model, values)
    }

    pub fn with_trials(mut self, row: &Row, model: &Model, values: &TrialValues) -> Self {
        for (measure, figure) in &mut self.figures {
            let statistic = measure
                .column_in(row)
                .and_then(|name| Statistic::parse(&name, None).ok());
            let place = statistic.and_then(|statistic| statistic.place(model));
            figure.trials = place.map(|place| values.column(place).clone());
        }
        self
    }

    /// For rows of two scenarios, whose requirements may differ.
    pub fn without_requirements(mut self) -> Self {
        self.set(Measure::of_concern(Concern::FailsRequirements), 0.0);
        self
    }

    /// With only the measures of what fails.
    pub fn without_time_and_load(mut self) -> Self {
        self.figures
            .retain(|measure, _| measure.concern < Concern::Time);
        self
    }

    /// Each measure in which it differs from `other` by more than chance, in the order in which they count.
    pub fn differences_from<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = Contrast> + 's {
        let shared = measures_of([self])
            .into_iter()
            .filter(|measure| other.figures.contains_key(*measure));
        shared.filter_map(|measure| {
            let certainty = self.certainty(other, measure);
            (certainty > Certainty::None).then(|| Contrast {
                measure: measure.clone(),
                is_better: self.cost(measure) < other.cost(measure),
                is_sure: certainty == Certainty::Sure,
            })
        })
    }

    /// What decides between it and `other`; `None` for a tie.
    ///
    /// That is the first difference. If that one is close, a later one that is sure settles it, as long as it points the same way.
    pub fn contrast(&self, other: &Self) -> Option<Contrast> {
        let mut differences = self.differences_from(other);
        let first = differences.next()?;
        if first.is_sure {
            return Some(first);
        }
        let sure = differences.find(|later| later.is_sure);
        Some(
            sure.filter(|sure| sure.is_better == first.is_better)
                .unwrap_or(first),
        )
    }

    /// Whether its mean is worse than `other`'s, by chance or not, in some failure that counts before `measure`.
    pub fn fails_more_before(&self, other: &Self, measure: &Measure) -> bool {
        let earlier = measures_of([self])
            .into_iter()
            .take_while(|own| *own != measure);
        earlier
            .filter(|own| own.counts_failures())
            .any(|own| self.cost(own) > other.cost(own))
    }

    /// The mean of `scores` in each measure, for a policy that has to do well in several variants.
    pub fn mean_of(scores: &[Self]) -> Self {
        let mut mean = scores[0].clone();
        for measure in measures_of(scores) {
            let total: f64 = scores.iter().map(|score| score.get(measure).mean).sum();
            mean.set(measure.clone(), total / scores.len() as f64);
        }
        mean
    }

    /// Adds a goal, in which less is better. Failures for which `is_accepted` is true count after the goal, not before it.
    pub fn with_goal(mut self, value: f64, is_accepted: impl Fn(&Measure) -> bool) -> Self {
        let demote = |(mut measure, figure): (Measure, ScoredFigure)| {
            if measure.concern.is_a_failure() && is_accepted(&measure) {
                measure.concern = Concern::AcceptedFailure;
            }
            (measure, figure)
        };
        self.figures = self.figures.into_iter().map(demote).collect();
        self.set(Measure::of_concern(Concern::Goal), value);
        self
    }

    /// A score that holds how far each measure is behind `baseline`. Differences of less than a step count as none.
    pub fn harm_against(&self, baseline: &Self) -> Self {
        let mut harm = self.clone();
        for (measure, figure) in &mut harm.figures {
            let before = baseline.get(measure).mean;
            let is_worse = measure.steps_behind(figure.mean, before, self.is_open_loop) >= 1.0;
            *figure = ScoredFigure {
                mean: if is_worse { figure.mean - before } else { 0.0 },
                ..ScoredFigure::default()
            };
        }
        harm
    }

    /// Whether it is better than `other` by more than `steps`, and at most slightly worse in anything that counts earlier.
    ///
    /// Advice asks this, since a larger change has to earn a larger gain. See [`Measure::steps_behind`].
    pub fn beats_by(&self, other: &Self, steps: f64) -> bool {
        for measure in measures_of([self, other]) {
            let means = [self, other].map(|score| score.get(measure).mean);
            let behind = measure.steps_behind(means[0], means[1], self.is_open_loop);
            let is_about_speed =
                measure.concern >= Concern::Time || measure.metric == Some(Metric::LatencyP99);
            let tolerance = if is_about_speed { 1.0 } else { 0.25 };
            if behind > tolerance {
                return false;
            }
            if -behind > steps.max(tolerance) {
                return true;
            }
        }
        false
    }

    /// Whether it collapses or loses any of the workload's calls.
    pub fn has_failures(&self) -> bool {
        self.figures.iter().any(|(measure, figure)| {
            let ideal = f64::from(measure.metric == Some(Metric::SuccessRate));
            matches!(measure.concern, Concern::Collapse | Concern::Loss) && figure.mean != ideal
        })
    }

    fn set(&mut self, measure: Measure, mean: f64) {
        let figure = ScoredFigure {
            mean,
            ..ScoredFigure::default()
        };
        self.figures.insert(measure, figure);
    }

    fn get(&self, measure: &Measure) -> &ScoredFigure {
        self.figures.get(measure).unwrap_or(&ZERO)
    }

    /// Less is better.
    fn cost(&self, measure: &Measure) -> f64 {
        measure.sign() * self.get(measure).mean
    }

    /// Its values minus `other`'s, trial by trial. `None` unless both have their trials.
    pub fn difference(&self, other: &Self, measure: &Measure) -> Option<Difference> {
        let own = self.get(measure).trials.as_ref()?;
        Difference::of(own.iter(), other.get(measure).trials.as_ref()?.iter())
    }

    fn sample(&self, measure: &Measure) -> Option<Sample<'_>> {
        let figure = self.get(measure);
        let (summary, divisor) = figure.summary.as_ref()?;
        Some(Sample {
            summary,
            divisor: *divisor,
            trials: figure.trials.as_ref(),
        })
    }

    fn certainty(&self, other: &Self, measure: &Measure) -> Certainty {
        let [own, theirs] = [self, other].map(|score| score.get(measure).mean);
        let is_in_doubt = self.is_near_a_bound || other.is_near_a_bound;
        match (self.sample(measure), other.sample(measure)) {
            _ if own == theirs => Certainty::None,
            (Some(a), Some(b)) => {
                Certainty::of(measure, if own > theirs { [a, b] } else { [b, a] })
            }
            _ if measure.concern == Concern::FailsRequirements && is_in_doubt => Certainty::Close,
            _ => Certainty::Sure,
        }
    }

    /// With trials or summaries, the 95% interval of the difference must leave out zero.
    fn is_clearly_behind(&self, ahead: &Self, measure: &Measure) -> bool {
        let [own, theirs] = [self, ahead].map(|score| score.cost(measure));
        if self.sample(measure).is_some() {
            return own > theirs && self.certainty(ahead, measure) > Certainty::None;
        }
        let margin = if measure.is_background_latency() {
            HARMFUL_SLOWDOWN
        } else {
            1.0
        };
        let is_clear = |gap: Difference| gap.clear;
        own > theirs * margin && self.difference(ahead, measure).is_none_or(is_clear)
    }

    /// Whether it fails more in every trial, or fails where `ahead` never does. This counts in ranking even if the gap is not clear.
    fn seems_to_fail_more(&self, ahead: &Self, measure: &Measure) -> bool {
        let [own, theirs] = [self, ahead].map(|score| score.get(measure));
        let (Some(own_trials), Some(their_trials)) = (&own.trials, &theirs.trials) else {
            return false;
        };
        let mut pairs = own_trials.iter().zip(their_trials.iter());
        let is_always_worse = own_trials.len() > 0
            && pairs.all(|(own, theirs)| measure.sign() * (own - theirs) > 0.0);
        measure.counts_failures()
            && (is_always_worse || (measure.sign() * own.mean > 0.0 && theirs.mean == 0.0))
    }
}

/// The row's summary in a measure that is a metric, and what to divide it by.
fn summary_in(row: &Row, measure: &Measure) -> Option<(Summary, f64)> {
    let summary = |owner: &Owner, metric: Metric| {
        let metrics = match owner {
            Owner::Workload => &row.metrics,
            Owner::Class(name) => &row.classes.get(name)?.metrics,
            Owner::Background(name) => &row.background.get(name)?.metrics,
            Owner::Service(name) => &row.services.get(name)?.metrics,
        };
        *metrics.get(&metric)?
    };
    let calls = match &measure.owner {
        _ if !measure.is_per_call() => None,
        Owner::Service(_) => summary(&Owner::Workload, Metric::Calls),
        owner => summary(owner, Metric::Calls),
    };
    let divisor = calls.map_or(1.0, |calls| calls.mean.max(1.0));
    Some((summary(&measure.owner, measure.metric_in(row)?)?, divisor))
}

/// Every measure that any of them has, in the order in which they count.
fn measures_of<'a>(scores: impl IntoIterator<Item = &'a Score>) -> Vec<&'a Measure> {
    let all: IndexSet<_> = scores
        .into_iter()
        .flat_map(|score| score.figures.keys())
        .collect();
    let mut measures = Vec::from_iter(all);
    measures.sort_by_key(|measure| measure.concern);
    measures
}

/// The indexes of `scores`, best first. Equals keep their order.
pub(crate) fn rank<'a>(scores: impl IntoIterator<Item = &'a Score>) -> Vec<usize> {
    let scores = Vec::from_iter(scores);
    let mut order = Vec::from_iter(0..scores.len());
    sort(&mut order, &scores, &measures_of(scores.iter().copied()));
    order
}

/// Sorts by the first measure. Each run of rows that it cannot tell from the run's best is sorted by the rest.
fn sort(mut order: &mut [usize], scores: &[&Score], measures: &[&Measure]) {
    let ([measure, rest @ ..], [_, _, ..]) = (measures, &*order) else {
        order.sort_unstable();
        return;
    };
    order.sort_by(|a, b| {
        scores[*a]
            .cost(measure)
            .total_cmp(&scores[*b].cost(measure))
    });
    while let Some(&best) = order.first() {
        let is_behind = |index: &usize| {
            let (own, best) = (scores[*index], scores[best]);
            own.is_clearly_behind(best, measure) || own.seems_to_fail_more(best, measure)
        };
        let ties = 1 + order[1..]
            .iter()
            .take_while(|index| !is_behind(index))
            .count();
        let (run, behind) = order.split_at_mut(ties);
        sort(run, scores, rest);
        order = behind;
    }
}

/// Who leads in each measure. Only the leaders of one failure go on to the next, since giving up is an easy way to
/// be quick. Those that are left are judged in both time and `load`, which the user may trade.
pub(crate) fn leads(scores: &[&Score], load: Metric) -> Vec<Lead> {
    let mut eligible = Vec::from_iter(0..scores.len());
    let mut leads = Vec::new();
    for measure in measures_of(scores.iter().copied()) {
        let mut among = eligible.clone();
        among.retain(|index| scores[*index].cost(measure).is_finite());
        let lead = lead_in(measure, scores, &mut among);
        let is_reported = match measure.concern {
            Concern::PriorityLoss | Concern::Loss => true,
            Concern::Collapse | Concern::WorkDone | Concern::Harm => lead.next.is_some(),
            Concern::Time => among.len() > 1,
            Concern::Load => {
                among.len() > 1 && measure.owner == Owner::Workload && measure.metric == Some(load)
            }
            _ => false,
        };
        if is_reported {
            if measure.concern.is_a_failure() {
                eligible.retain(|index| lead.leaders.contains(index));
            }
            leads.push(lead);
        }
    }
    leads
}

fn lead_in(measure: &Measure, scores: &[&Score], among: &mut [usize]) -> Lead {
    among.sort_by(|a, b| {
        scores[*a]
            .cost(measure)
            .total_cmp(&scores[*b].cost(measure))
    });
    let mut lead = Lead {
        measure: measure.clone(),
        leaders: Vec::new(),
        next: None,
    };
    for (place, &index) in among.iter().enumerate() {
        let own = scores[index];
        // Compare with every row ahead: the best may be too noisy to beat this one clearly.
        let has_trials = own.get(measure).trials.is_some();
        let ahead = &among[..if has_trials { place } else { place.min(1) }];
        match ahead
            .iter()
            .find(|other| own.is_clearly_behind(scores[**other], measure))
        {
            None => lead.leaders.push(index),
            Some(other) => {
                lead.next
                    .get_or_insert_with(|| (index, own.difference(scores[*other], measure)));
            }
        }
    }
    lead
}

/// Whether one of the `requirements` says how much of the failure that `measure` counts is acceptable.
pub(crate) fn is_bounded(measure: &Measure, requirements: &[Requirement]) -> bool {
    requirements.iter().any(|Requirement { statistic, .. }| {
        let is_theirs = statistic.prefix() == measure.owner.prefix();
        let bounds_loss = statistic.metric.measures_loss()
            || matches!(statistic.metric, Metric::GaveUp | Metric::Late);
        match (&measure.owner, measure.concern) {
            (Owner::Background(_), _) if measure.metric == Some(Metric::Lost) => {
                bounds_loss && is_theirs
            }
            (Owner::Background(_), _) => is_theirs && statistic.metric.counts_only_successes(),
            (_, Concern::PriorityLoss) => {
                bounds_loss && (is_theirs || statistic.prefix().is_empty())
            }
            (_, Concern::Loss | Concern::WorkDone) => bounds_loss && is_theirs,
            _ => is_theirs && measure.metric == Some(statistic.metric),
        }
    })
}
