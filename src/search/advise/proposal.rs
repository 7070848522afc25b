//! A design with its figures, and what it gains and gives up against another.

use serde::Serialize;
use serde_json::Value;

use crate::scenario::Override;
use crate::search::subject::Figures;

/// The scenario as it is, or with some changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// What to do, in words.
    pub actions: Vec<String>,
    /// Each key that changes; null if it goes. Those of the advice's `policy` are relative to it, and any other is a whole path.
    pub changes: serde_json::Map<String, Value>,
    /// What makes those changes in the user's own scenario.
    #[serde(skip)]
    pub(crate) overrides: Vec<Override>,
    #[serde(skip)]
    pub(super) effort: f64,
    /// On fresh seeds, for each of the advice's `variants`.
    pub figures: Vec<Figures>,
    /// Those of the advice's `doubts` under which it fails. Empty for an alternative, which is not tried under them.
    pub breaks_under: Vec<String>,
    /// The variant that goes worst, with more traffic and with a harsher incident. Empty for an alternative.
    pub worse_cases: Vec<WorseCase>,
    /// The attempts a second that the bottleneck gets while it fails all of them. `None` if they have no bound, or it was not tried.
    pub outage_rate: Option<f64>,
    /// The variant that goes worst, in one short trial without its faults and spikes. `None` if it has none, or no open loop.
    pub with_no_incident: Option<Figures>,
    /// Where it is clearly better: the advice than the scenario as it is, and an alternative than the advice.
    pub gains: Vec<Aspect>,
    /// Where it is clearly worse.
    pub costs: Vec<Aspect>,
}

/// One way in which things could be worse than the scenario says.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorseCase {
    /// Such as "traffic twice as long".
    pub name: String,
    /// What happens then.
    pub figures: Figures,
}

/// One respect in which two proposals may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Aspect {
    /// [`Figures::lost`].
    Lost,
    /// [`Figures::goodput`].
    Goodput,
    /// [`Figures::background_lost`].
    BackgroundLost,
    /// [`Figures::degraded`].
    Degraded,
    /// [`Figures::time_s`].
    Time,
    /// [`Figures::rejected`].
    Rejected,
    /// [`Figures::attempts_per_call`].
    Attempts,
    /// [`Figures::service_attempts_per_call`].
    ServiceAttempts,
    /// How much work the change is, and how much tuning it needs.
    Effort,
}

impl Aspect {
    const MEASURED: [Self; 8] = [
        Self::Lost,
        Self::Goodput,
        Self::BackgroundLost,
        Self::Degraded,
        Self::Time,
        Self::Rejected,
        Self::Attempts,
        Self::ServiceAttempts,
    ];

    pub(crate) fn value_in(self, proposal: &Proposal, variant: usize) -> Option<f64> {
        let figures = &proposal.figures[variant];
        match self {
            _ if figures.ran_away => None,
            Self::Lost => Some(figures.lost),
            Self::Goodput => figures.goodput,
            Self::BackgroundLost => figures.background_lost,
            Self::Degraded => figures.degraded,
            Self::Time => figures.time_s,
            Self::Rejected => figures.rejected,
            Self::Attempts => Some(figures.attempts_per_call),
            Self::ServiceAttempts => figures.service_attempts_per_call,
            Self::Effort => Some(proposal.effort),
        }
    }

    /// A difference is clear if it is over this share of the larger value, and over this amount.
    fn least_difference(self, calls: f64) -> (f64, f64) {
        match self {
            Self::Lost | Self::BackgroundLost | Self::Degraded => {
                (0.1, f64::max(0.001 * calls, 0.04))
            }
            Self::Goodput => (0.05, 0.0),
            Self::Time => (0.1, 0.005),
            Self::Rejected => (0.1, 0.05 * calls),
            Self::Attempts | Self::ServiceAttempts => (0.15, 0.1),
            Self::Effort => (0.0, 1.5),
        }
    }
}

impl Figures {
    pub(crate) fn share_lost(&self) -> f64 {
        self.lost / self.calls.max(1.0)
    }

    /// Where these figures of an ordinary day are clearly worse than those of `today`. They are from one short trial.
    pub(crate) fn everyday_costs(&self, today: &Self) -> Vec<Aspect> {
        let loses_more = self.share_lost() > 1.5 * today.share_lost() + 0.002;
        let is_slower = self
            .time_s
            .zip(today.time_s)
            .is_some_and(|(own, today)| own > 2.0 * today + 0.1);
        let costs = [(Aspect::Lost, loses_more), (Aspect::Time, is_slower)].into_iter();
        costs
            .filter(|(_, is_paid)| *is_paid)
            .map(|(aspect, _)| aspect)
            .collect()
    }
}

impl Proposal {
    /// Fills in `gains` and `costs`, from the figures of one `variant`.
    pub(super) fn compare_with(&mut self, other: &Self, variant: usize) {
        let of_effort = (!other.actions.is_empty()).then_some(Aspect::Effort);
        for aspect in Aspect::MEASURED.into_iter().chain(of_effort) {
            let Some((own, theirs)) = aspect
                .value_in(self, variant)
                .zip(aspect.value_in(other, variant))
            else {
                continue;
            };
            let (share, amount) = aspect.least_difference(self.figures[variant].calls);
            if (own - theirs).abs() > f64::max(share * own.max(theirs), amount) {
                let is_better = (own > theirs) == (aspect == Aspect::Goodput);
                if is_better {
                    &mut self.gains
                } else {
                    &mut self.costs
                }
                .push(aspect);
            }
        }
        // Failing is an easy way to be quick, and to send little.
        if self.costs.contains(&Aspect::Lost) {
            self.gains.retain(|aspect| *aspect != Aspect::Time);
        }
    }
}
