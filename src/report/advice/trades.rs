//! What one proposal gains against another, and what it gives up for that.

use crate::metrics::{Metric, MetricUnit};
use crate::report::export::shown;
use crate::report::figures::listed;
use crate::search::{Aspect, Diagnosis, Proposal};

/// Such as "cuts the calls lost from 9 to 2".
fn clauses(
    aspects: &[Aspect],
    new: &Proposal,
    old: &Proposal,
    diagnosis: &Diagnosis,
) -> Vec<String> {
    let clause = |aspect: &Aspect| {
        let (to, from) = aspect
            .value_in(new, diagnosis.worst)
            .zip(aspect.value_in(old, diagnosis.worst))?;
        let (what, unit) = match aspect {
            Aspect::Effort => {
                return Some(
                    if to < from {
                        "is simpler to put in place"
                    } else {
                        "is more work to put in place"
                    }
                    .to_owned(),
                );
            }
            Aspect::Lost => ("the calls lost", MetricUnit::Count),
            Aspect::Goodput => ("the successes a second", MetricUnit::Count),
            Aspect::BackgroundLost => ("other traffic's lost calls", MetricUnit::Count),
            Aspect::Degraded => (
                "the answers that lack an optional dependency",
                MetricUnit::Count,
            ),
            Aspect::Time if diagnosis.time_metric == Metric::Completion => {
                ("the completion time", MetricUnit::Seconds)
            }
            Aspect::Time if diagnosis.time_metric == Metric::ReconnectedP99 => {
                ("the time until 99% are back", MetricUnit::Seconds)
            }
            Aspect::Time => ("the p99 latency", MetricUnit::Seconds),
            Aspect::Rejected => ("the 429s", MetricUnit::Count),
            Aspect::Attempts => ("the attempts per call", Metric::AttemptsPerCall.unit()),
            Aspect::ServiceAttempts => (
                "the attempts that reach services, per call,",
                Metric::AttemptsPerCall.unit(),
            ),
        };
        let verb = if to < from { "cuts" } else { "raises" };
        Some(format!(
            "{verb} {what} from {} to {}",
            unit.show(from),
            unit.show(to)
        ))
    };
    aspects.iter().filter_map(clause).collect()
}

/// What `new` gives up against `old`; `None` if nothing.
pub(super) fn price_of(new: &Proposal, old: &Proposal, diagnosis: &Diagnosis) -> Option<String> {
    let costs = clauses(&new.costs, new, old, diagnosis);
    (!costs.is_empty()).then(|| format!("In exchange, it {}.", listed(&costs)))
}

/// What `new` costs on a day with no incident, against the scenario as it is `today`.
pub(super) fn everyday_price(new: &Proposal, today: &Proposal) -> Option<String> {
    let (new, today) = new
        .with_no_incident
        .as_ref()
        .zip(today.with_no_incident.as_ref())?;
    let clause = |aspect: Aspect| {
        let (what, [to, from]) = match aspect {
            Aspect::Lost => (
                "the calls lost",
                [new, today].map(|own| MetricUnit::Share.show(own.share_lost())),
            ),
            _ => (
                "the p99 latency",
                [new, today].map(|own| shown(MetricUnit::Seconds, own.time_s)),
            ),
        };
        format!("{what} from {from} to {to}")
    };
    let costs = Vec::from_iter(new.everyday_costs(today).into_iter().map(clause));
    (!costs.is_empty()).then(|| format!("On a day with no incident, it raises {}.", listed(&costs)))
}

/// The first of the worse cases in which `new` loses clearly more calls than `old`.
pub(super) fn price_when_worse(new: &Proposal, old: &Proposal) -> Option<String> {
    let mut pairs = new.worse_cases.iter().zip(&old.worse_cases);
    pairs.find_map(|(new, old)| {
        let [to, from] = [new, old].map(|case| case.figures.share_lost());
        (to > from + 0.01 && !old.figures.ran_away).then(|| {
            format!(
                "In exchange, with {} it loses {} rather than {}.",
                new.name,
                MetricUnit::Share.show(to),
                MetricUnit::Share.show(from)
            )
        })
    })
}

/// What `new` gains against `old`, in a sentence that begins with `subject`, and then its price.
pub(super) fn compared(
    subject: &str,
    new: &Proposal,
    old: &Proposal,
    diagnosis: &Diagnosis,
) -> Vec<String> {
    let (now, then) = (&new.figures[diagnosis.worst], &old.figures[diagnosis.worst]);
    let ends = [
        (then.ran_away, "stops the runaway"),
        (then.collapsed > now.collapsed, "ends the collapse"),
        (
            then.backlog_grows && !now.backlog_grows,
            "stops the backlog from growing",
        ),
    ];
    let ends = ends
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text.to_owned());
    // The two that count most are enough, and the table has the rest.
    let gains: Vec<String> = ends
        .chain(clauses(&new.gains, new, old, diagnosis))
        .take(2)
        .collect();
    let gains = (!gains.is_empty()).then(|| format!("{subject} {}.", listed(&gains)));
    gains
        .into_iter()
        .chain(price_of(new, old, diagnosis))
        .collect()
}
