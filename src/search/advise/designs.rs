//! Sets of remedies: which make sense together, and which are worth trying.

use serde_json::Value;

use super::remedies::{Remedy, Setting};
use crate::error::Result;
use crate::search::changes::Change;
use crate::search::export::origin::Origin;
use crate::search::export::target::Target;
use crate::search::export::translation::Translation;
use crate::search::sites::Site;
use crate::search::subject::{Case, Subject};
use crate::trial::Model;
use crate::units::Nanos;

/// More attempts than these, and than the policy has today, come only with a budget, a breaker or a pace.
const MOST_BARE_ATTEMPTS_IN_AN_OPEN_LOOP: u64 = 3;
const MOST_BARE_ATTEMPTS_IN_A_JOB: u64 = 12;
/// So small that it only breaks ties, in favour of fewer attempts.
const EFFORT_PER_ATTEMPT: f64 = 0.002;

/// Indexes into [`Designs::remedies`], in the order of their settings.
pub(super) type Design = Vec<usize>;

/// `design` without each of its remedies in turn.
pub(super) fn with_one_remedy_fewer(design: &Design) -> impl Iterator<Item = Design> {
    (0..design.len()).map(|place| [&design[..place], &design[place + 1..]].concat())
}

pub(super) struct Designs<'a> {
    pub subject: &'a Subject,
    /// The variant that goes worst, which the remedies and the sites are of.
    pub case: &'a Case,
    /// Its model.
    pub today: Model,
    /// The likeliest first.
    pub remedies: Vec<Remedy>,
    pub sites: Vec<Site>,
    /// For each of them.
    pub origins: Vec<Origin>,
    /// What the user has asked to export the advice to.
    pub target: Option<Target>,
}

impl Designs<'_> {
    pub fn remedies_of<'d>(&'d self, design: &'d Design) -> impl Iterator<Item = &'d Remedy> {
        design.iter().map(|index| &self.remedies[*index])
    }

    /// Of one of its own `sites`.
    pub fn origin_of(&self, site: &Site) -> &Origin {
        let place = self.sites.iter().position(|own| own.table == site.table);
        &self.origins[place.expect("it is one of the sites")]
    }

    /// Those that its remedies name.
    pub fn own_changes(&self, design: &Design) -> Vec<Change> {
        self.remedies_of(design)
            .flat_map(|remedy| remedy.changes.clone())
            .collect()
    }

    /// The policies that it changes, with the one that it changes most first.
    pub fn changed_sites(&self, design: &Design) -> Vec<&Site> {
        let changes = self.own_changes(design);
        let own = |site: &Site| {
            changes
                .iter()
                .filter(|change| change.table == site.table)
                .collect::<Vec<_>>()
        };
        let mut sites: Vec<&Site> = self
            .sites
            .iter()
            .filter(|site| !own(site).is_empty())
            .collect();
        // Giving up retries takes no code, so it does not count.
        let ends_retries = |change: &&Change| change.is_of("attempts") && change.new == 1;
        sites.sort_by_key(|site| {
            std::cmp::Reverse(
                own(site)
                    .into_iter()
                    .filter(|change| !ends_retries(change))
                    .count(),
            )
        });
        sites
    }

    /// Its own changes, and then those that the target or a patch would make to each changed policy, so that the figures are theirs.
    pub fn changes(&self, design: &Design) -> Result<Vec<Change>> {
        let own = self.own_changes(design);
        let sites = self.changed_sites(design);
        let is_patched = |site: &&Site| matches!(self.origin_of(site), Origin::Config { .. });
        if design.is_empty() || (self.target.is_none() && !sites.iter().any(is_patched)) {
            return Ok(own);
        }
        // A design that is not valid is dropped when it is run.
        let Ok(model) = self.subject.model_of(self.case, &own) else {
            return Ok(own);
        };
        let mut changes = own.clone();
        if let Some(target) = self.target.filter(|_| sites.is_empty()) {
            changes.extend(
                Translation::of_limiter(&model, target)
                    .into_iter()
                    .flat_map(|own| own.differences),
            );
        }
        for site in sites {
            match (self.target, self.origin_of(site)) {
                (Some(target), _) => changes.extend(
                    Translation::new(self.subject, self.case, &model, site, target)?.differences,
                ),
                (None, Origin::Config { format, site, .. }) => {
                    let differences = |model: &Model| {
                        Translation::as_config(self.subject, model, site, *format)
                            .map(|own| own.differences)
                    };
                    // A patch leaves alone what a whole new config would have changed even today.
                    let already = differences(&self.today)?;
                    let is_new = |change: &Change| {
                        let is_in = |others: &[Change]| {
                            others.iter().any(|other| other.clashes_with(change))
                        };
                        is_in(&own) || !is_in(&already)
                    };
                    changes.extend(differences(&model)?.into_iter().filter(is_new));
                }
                (None, _) => {}
            }
        }
        Ok(changes)
    }

    pub fn effort(&self, design: &Design) -> f64 {
        let attempts = self
            .remedies_of(design)
            .flat_map(|remedy| &remedy.changes)
            .filter(|change| change.is_of("attempts"));
        let attempts: u64 = attempts.filter_map(|change| change.new.as_u64()).sum();
        // Changes that have to be made together are harder to review than each by itself.
        let together = 1.0 + 0.25 * design.len().saturating_sub(1) as f64;
        together
            * self
                .remedies_of(design)
                .map(|remedy| remedy.effort)
                .sum::<f64>()
            + EFFORT_PER_ATTEMPT * attempts as f64
    }

    pub fn needs_sharing(&self, design: &Design) -> bool {
        self.remedies_of(design).any(|remedy| remedy.needs_sharing)
    }

    /// `design` with one more remedy, in place of any that it clashes with.
    pub fn with(&self, design: &Design, index: usize) -> Design {
        let mut changed = design.clone();
        changed.retain(|other| !self.remedies[*other].clashes_with(&self.remedies[index]));
        changed.push(index);
        changed.sort_by_key(|own| (self.remedies[*own].setting, *own));
        changed
    }

    fn has_independent_arrivals(&self) -> bool {
        self.subject.model.workload().has_independent_arrivals()
    }

    /// Whether an engineer could sign it at all, whatever its figures.
    pub fn makes_sense(&self, design: &Design) -> bool {
        let changes = self.own_changes(design);
        let most_bare = if self.has_independent_arrivals() {
            MOST_BARE_ATTEMPTS_IN_AN_OPEN_LOOP
        } else {
            MOST_BARE_ATTEMPTS_IN_A_JOB
        };
        self.sites.iter().all(|site| {
            let own = || changes.iter().filter(|change| change.table == site.table);
            let value = |key: &str| {
                own()
                    .rfind(|change| change.keys == [key])
                    .map_or(&site.keys[key], |change| &change.new)
            };
            let is_on =
                |key: &str| !value(key).is_null() && *value(key) != Value::Array(Vec::new());
            let attempts = value("attempts").as_u64().unwrap_or(u64::MAX);
            let was_guarded = ["budget", "breaker"]
                .iter()
                .any(|key| !site.keys[key].is_null());
            let is_raised = attempts > site.keys["attempts"].as_u64().unwrap_or(u64::MAX);
            let is_guarded = ["budget", "breaker", "pace"].into_iter().any(is_on);
            let is_about_retries = |change: &Change| {
                ["backoff", "hint", "budget", "retry_on", "retry_elsewhere"]
                    .iter()
                    .any(|key| change.is_of(key))
            };
            let tunes_no_retries = attempts == 1 && own().any(is_about_retries);
            let time = |value: &Value| Nanos::parse(value.as_str()?).ok();
            let waits_past_its_deadline = own().any(|change| change.is_of("backoff"))
                && time(&value("backoff")["base"])
                    .zip(time(value("deadline")))
                    .is_some_and(|(base, deadline)| base.times(2) > deadline);
            let times_out_past_its_deadline = own().any(|change| change.is_of("timeout"))
                && time(value("timeout"))
                    .zip(time(value("deadline")))
                    .is_some_and(|(timeout, deadline)| timeout > deadline);
            !tunes_no_retries
                && !times_out_past_its_deadline
                && !waits_past_its_deadline
                && (is_guarded || attempts <= most_bare || !(is_raised || was_guarded))
        })
    }

    /// Each remedy alone, and with what it needs to show its worth. The likeliest come first.
    pub fn openings(&self) -> Vec<Design> {
        let mut designs = Vec::new();
        for (index, remedy) in self.remedies.iter().enumerate() {
            designs.push(vec![index]);
            let is_first_value = !self.remedies[..index]
                .iter()
                .any(|other| other.is_like(remedy));
            let with = |settings: &[Setting]| {
                let partners = settings
                    .iter()
                    .filter_map(|setting| self.partner(remedy, *setting));
                self.with(
                    &partners.fold(Design::new(), |design, partner| self.with(&design, partner)),
                    index,
                )
            };
            match remedy.setting {
                // Waiting something out takes every setting that could end a call early.
                Setting::Answers | Setting::Backoff | Setting::Deadline => {
                    designs.push(with(&[Setting::Answers, Setting::Attempts]));
                    designs.push(with(&[
                        Setting::Answers,
                        Setting::Attempts,
                        Setting::Backoff,
                        Setting::Deadline,
                        Setting::Budget,
                        Setting::Hint,
                    ]));
                }
                Setting::Pace
                | Setting::Hint
                | Setting::Concurrency
                | Setting::Elsewhere
                | Setting::Budget => {
                    designs.push(with(&[Setting::Answers, Setting::Attempts]));
                }
                Setting::StartDelay => {
                    designs.push(with(&[Setting::Attempts, Setting::Backoff]));
                    designs.push(with(&[Setting::Attempts, Setting::Backoff, Setting::Hint]));
                }
                Setting::Timeout if is_first_value => {
                    designs.push(with(&[Setting::Attempts, Setting::Elsewhere]))
                }
                _ => {}
            }
        }
        designs
    }

    /// The likeliest value of `setting`, in the same place as `remedy`, that lets a call go on for longer.
    fn partner(&self, remedy: &Remedy, setting: Setting) -> Option<usize> {
        let helps = |change: &Change| match setting {
            Setting::Attempts => change.new.as_u64() > change.old.as_u64().or(Some(u64::MAX)),
            Setting::Budget => {
                change.new.is_null()
                    || change.new["retries"].as_u64()
                        > change.old["retries"].as_u64().or(Some(u64::MAX))
            }
            Setting::Hint => change.new.is_null(),
            _ => true,
        };
        self.remedies.iter().position(|other| {
            other.setting == setting && other.place == remedy.place && helps(&other.changes[0])
        })
    }

    /// `design` with each remedy that could cut its retries, the likeliest first.
    pub fn with_fewer_retries(&self, design: &Design) -> Vec<Design> {
        let is_open_loop = self.has_independent_arrivals();
        let cuts_retries = |remedy: &Remedy| match remedy.setting {
            Setting::Layers | Setting::Budget => {
                !remedy.changes.iter().any(|change| change.is_of("timeout"))
            }
            Setting::Attempts => is_open_loop && remedy.changes[0].new == 3,
            Setting::Backoff => !is_open_loop,
            _ => false,
        };
        let indexes = (0..self.remedies.len()).filter(|index| cuts_retries(&self.remedies[*index]));
        indexes
            .map(|index| self.with(design, index))
            .filter(|other| self.makes_sense(other))
            .collect()
    }

    /// The same design with more attempts, the fewest first.
    pub fn more_patient(&self, design: &Design) -> Vec<Design> {
        let attempts = |index: &usize| self.remedies[*index].changes[0].new.as_u64();
        let Some(own) = design
            .iter()
            .find(|index| self.remedies[**index].setting == Setting::Attempts)
        else {
            return Vec::new();
        };
        let mut higher: Vec<usize> = (0..self.remedies.len())
            .filter(|index| {
                self.remedies[*index].is_like(&self.remedies[*own])
                    && attempts(index) > attempts(own)
            })
            .collect();
        higher.sort_by_key(attempts);
        higher
            .into_iter()
            .map(|index| self.with(design, index))
            .filter(|other| self.makes_sense(other))
            .collect()
    }
}
