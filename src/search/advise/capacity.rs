//! The least capacity that would do, where no policy is enough.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::diagnosis::Diagnosis;
use super::examiner::{Examined, Examiner};
use super::lab::Trials;
use crate::error::Result;
use crate::record::{Bottleneck, Problem};
use crate::scenario::KeyPath;
use crate::search::changes::Change;
use crate::search::subject::Case;
use crate::server::{Limit, ServerSettings};
use crate::settings::write;
use crate::units::Rate;

const FACTORS: [f64; 24] = [
    1.1, 1.25, 1.4, 1.5, 1.75, 2.0, 2.25, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 12.0,
    15.0, 20.0, 30.0, 50.0, 70.0, 100.0,
];

/// A server's workers, or one of its limits.
struct Resource<'a> {
    table: KeyPath,
    server: &'a ServerSettings,
    /// The server's name in the scenario; empty for `[server]`.
    name: &'a str,
    limit: Option<&'a String>,
}

impl Resource<'_> {
    fn raised(&self, factor: f64) -> (Vec<Change>, String) {
        // In floating point, 100 × 1.1 is just over 110.
        let more = |count: u64| (count as f64 * factor - 1e-6).ceil() as u64;
        let change = |keys: &[&str], new: Value| Change {
            table: self.table.clone(),
            keys: keys.iter().map(|key| (*key).to_owned()).collect(),
            old: Value::Null,
            new,
        };
        let of = if self.name.is_empty() {
            String::new()
        } else {
            format!(" of `{}`", self.name)
        };
        let Some(name) = self.limit else {
            let workers = self.server.workers.map_or(1, |workers| workers.0);
            let each = if self.server.replicas.0 > 1 {
                " in each replica"
            } else {
                ""
            };
            let words = format!(
                "raise the workers{of} from {workers} to {}{each}",
                more(workers)
            );
            return (vec![change(&["workers"], more(workers).into())], words);
        };
        let Limit { rule, scope, .. } = &self.server.limit[name];
        let each = scope.suffix();
        match rule.bucket() {
            Some((burst, rate)) => (
                vec![
                    change(&["limit", name, "burst"], more(burst).into()),
                    change(&["limit", name, "rate"], json!(rate.scaled(factor))),
                ],
                format!(
                    "raise limit `{name}`{of} from {rate} to {}{each}, with a burst of {}",
                    rate.scaled(factor),
                    more(burst)
                ),
            ),
            None => (
                vec![change(&["limit", name, "limit"], more(rule.size()).into())],
                format!(
                    "raise limit `{name}`{of} from {} to {}{each}",
                    rule.size(),
                    more(rule.size())
                ),
            ),
        }
    }

    fn is_blamed_by(&self, diagnosis: &Diagnosis) -> bool {
        diagnosis.bottlenecks.iter().any(|found| {
            let is_it = self
                .limit
                .map_or(found.problem == Problem::Workers, |name| {
                    *name == found.limit
                });
            is_it && found.server == self.name && found.share_of_failures >= 0.1
        })
    }
}

fn resources_of(case: &Case) -> Vec<Resource<'_>> {
    let mut all = Vec::new();
    for (path, server) in case.document.servers() {
        let can_be_raised = |name: &&String| {
            server.limit[*name].rule.bucket().is_some()
                || write(&server.limit[*name])["limit"].as_u64() > Some(0)
        };
        let limits = server.limit.keys().filter(can_be_raised).map(Some);
        for limit in limits.chain(server.workers.map(|_| None)) {
            all.push(Resource {
                table: KeyPath::of(path.iter().copied()),
                server,
                name: path.get(1).copied().unwrap_or(""),
                limit,
            });
        }
    }
    all
}

/// What a search for capacity found.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Capacity {
    /// There is no limit and no bound on workers to raise.
    NoneToRaise,
    /// A hundred times as much of everything is not enough.
    NoUse,
    Enough {
        /// What to raise, in words.
        raise: String,
        /// See [`CapacitySearch::only_in`].
        only_in: String,
        /// The advice must be followed too. Otherwise the policy can stay as it is.
        needs_the_advice: bool,
    },
}

pub(super) struct CapacitySearch<'a> {
    examiner: &'a Examiner<'a>,
    /// Variants in which `today` or the advice will not do, and that have the same limits and workers. The first is searched.
    cases: Vec<&'a Case>,
    /// Such as " (in per-key)", if other variants have other limits or workers.
    only_in: String,
    today: &'a Examined,
    advised: Option<&'a Examined>,
}

impl<'a> CapacitySearch<'a> {
    /// The advice, or with none the policy as it is, must fail in some variant.
    pub fn new(
        examiner: &'a Examiner<'a>,
        today: &'a Examined,
        advised: Option<&'a Examined>,
    ) -> Self {
        let failing_under = |design: &Examined| {
            let failing = examiner
                .rows_to_fix(design)
                .filter(|(_, row)| !examiner.is_sound_in(row));
            let mut places = Vec::from_iter(failing.map(|(place, _)| place));
            places.sort_by_key(|place| *place != examiner.worst);
            places
        };
        // What the advice leaves unsolved comes first.
        let places: IndexSet<usize> = advised
            .into_iter()
            .chain([today])
            .flat_map(failing_under)
            .collect();
        let all = &examiner.lab.subject.cases;
        let capacity_of =
            |case: &Case| Vec::from_iter(resources_of(case).iter().map(|own| own.raised(1.0).1));
        let first = capacity_of(&all[places[0]]);
        let is_alike = |case: &&Case| capacity_of(case) == first;
        let cases = Vec::from_iter(places.iter().map(|place| &all[*place]).filter(is_alike));
        let only_in = if all.iter().all(|case| is_alike(&case)) {
            String::new()
        } else {
            let labels = Vec::from_iter(cases.iter().map(|case| case.label.as_str()));
            format!(" (in {})", labels.join(" and "))
        };
        Self {
            examiner,
            cases,
            only_in,
            today,
            advised,
        }
    }

    /// It raises what the diagnosis blames, or failing that everything.
    pub fn least(&self, diagnosis: &Diagnosis) -> Result<Capacity> {
        let all = resources_of(self.cases[0]);
        // Such as a limit of 0.
        let cannot_be_raised = |found: &Bottleneck| {
            !found.limit.is_empty() && all.iter().all(|own| own.limit != Some(&found.limit))
        };
        if all.is_empty() || diagnosis.bottlenecks.first().is_some_and(cannot_be_raised) {
            return Ok(Capacity::NoneToRaise);
        }
        let blamed: Vec<&Resource> = all
            .iter()
            .filter(|resource| resource.is_blamed_by(diagnosis))
            .collect();
        let everything = (blamed.len() < all.len()).then(|| all.iter().collect());
        for resources in [Some(blamed), everything]
            .into_iter()
            .flatten()
            .filter(|some| !some.is_empty())
        {
            let words = |factor: f64| {
                resources
                    .iter()
                    .map(|own| own.raised(factor).1)
                    .collect::<Vec<_>>()
                    .join(", and ")
            };
            let as_it_is = self.least_factor(&resources, self.today, f64::INFINITY)?;
            let with_advice = self.advised.map(|advised| {
                self.least_factor(&resources, advised, as_it_is.unwrap_or(f64::INFINITY))
            });
            // Two factors may round to the same number of workers.
            let with_advice = with_advice
                .transpose()?
                .flatten()
                .filter(|factor| as_it_is.map(words) != Some(words(*factor)));
            if let Some(factor) = with_advice.or(as_it_is) {
                return Ok(Capacity::Enough {
                    raise: words(factor),
                    only_in: self.only_in.clone(),
                    needs_the_advice: with_advice.is_some(),
                });
            }
        }
        Ok(Capacity::NoUse)
    }

    /// The first of [`FACTORS`] under `below` that is enough for `design`. More never hurts, so it bisects.
    fn least_factor(
        &self,
        resources: &[&Resource],
        design: &Examined,
        below: f64,
    ) -> Result<Option<f64>> {
        let is_enough =
            |factor: f64, cases: &[&Case]| self.is_enough(resources, design, factor, cases);
        let mut factors: Vec<f64> = FACTORS
            .into_iter()
            .filter(|factor| *factor < below)
            .collect();
        factors.dedup_by_key(|factor| {
            resources
                .iter()
                .map(|own| own.raised(*factor).1)
                .collect::<Vec<_>>()
        });
        let (worst, others) = self.cases.split_at(1);
        let (mut low, mut high) = (0, factors.len());
        while low < high {
            // The largest goes first, since often none is enough.
            let middle = if high == factors.len() {
                high - 1
            } else {
                (low + high) / 2
            };
            if is_enough(factors[middle], worst)? {
                high = middle
            } else {
                low = middle + 1
            }
        }
        for factor in factors.into_iter().skip(high) {
            if is_enough(factor, others)? {
                return Ok(Some(factor));
            }
        }
        Ok(None)
    }

    fn is_enough(
        &self,
        resources: &[&Resource],
        design: &Examined,
        factor: f64,
        cases: &[&Case],
    ) -> Result<bool> {
        let mut changes = design.changes.clone();
        // A pace that was made for a limit follows that limit.
        if resources.iter().any(|resource| resource.limit.is_some()) {
            let paces = changes.iter_mut().filter(|change| change.is_of("pace"));
            for pace in paces.flat_map(|change| change.new.as_array_mut()).flatten() {
                if let Some(rate) = pace["rate"]
                    .as_str()
                    .and_then(|text| Rate::parse(text).ok())
                {
                    pace["rate"] = json!(rate.scaled(factor));
                }
            }
        }
        changes.extend(
            resources
                .iter()
                .flat_map(|resource| resource.raised(factor).0),
        );
        let trials = self.examiner.trials();
        let trials = Trials {
            count: trials.count.div_ceil(3),
            patience_with_storms: 1.0,
            ..trials
        };
        let rows = self.examiner.lab.rows_of(&changes, cases, trials)?;
        Ok(rows.iter().all(|row| self.examiner.is_sound_in(row)))
    }
}
