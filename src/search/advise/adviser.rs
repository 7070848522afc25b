//! Choosing the advice and its alternatives from the designs that the search ranks.

use indexmap::IndexSet;

use super::advice::{Advice, AdviceOutcome, Remarks};
use super::capacity::{Capacity, CapacitySearch};
use super::deliverables::Deliverables;
use super::designs::Design;
use super::diagnosis::Diagnosis;
use super::examiner::{Examined, Examiner};
use super::proposal::{Aspect, Proposal};
use super::scenario_tree::comparing;
use super::search::Search;
use super::standards::is_stable;
use crate::analysis::Floor;
use crate::error::Result;
use crate::lint::{Code, of_policy};
use crate::search::subject::Case;
use crate::settings::write;
use crate::trial::Model;

/// Should the winner fail on fresh seeds or when things are worse, up to this many designs are examined in its place.
const MOST_EXAMINED: usize = 6;
const MOST_ALTERNATIVES: usize = 2;

pub(super) struct Adviser<'a> {
    pub examiner: &'a Examiner<'a>,
    pub diagnosis: Diagnosis,
    /// That of the variant that goes worst, as it is.
    pub model: &'a Model,
}

impl Adviser<'_> {
    pub fn advice(self) -> Result<Advice> {
        let Examiner {
            lab,
            designs,
            worst,
            ..
        } = *self.examiner;
        let (examiner, subject) = (self.examiner, lab.subject);
        let mut today = examiner.examine(&Design::new())?;
        let is_settled = !subject.requirements.is_empty() && examiner.is_sound(&today);
        let mut ranked = Vec::new();
        if !is_settled {
            examiner.stress(&mut today)?;
            ranked = self.search(&today).ranked()?;
        }
        let mut advised = self.choose(&ranked, &today)?;
        let mut safer = self.safer(advised.as_ref().unwrap_or(&today))?;
        if let Some(own) = &safer
            && self.is_plainly_better(own, advised.as_ref().unwrap_or(&today), &today)
        {
            advised = safer.take();
        }
        let outcome = match (
            examiner.is_sound(advised.as_ref().unwrap_or(&today)),
            &advised,
        ) {
            (true, None) => AdviceOutcome::NothingWrong,
            (true, Some(_)) => AdviceOutcome::Mended,
            (false, _) => AdviceOutcome::OutOfReach,
        };
        let capacity = (outcome == AdviceOutcome::OutOfReach)
            .then(|| CapacitySearch::new(examiner, &today, advised.as_ref()).least(&self.diagnosis))
            .transpose()?;
        let mut current = examiner.proposal(&today);
        let mut proposal = advised.as_ref().map(|advised| examiner.proposal(advised));
        match (&mut proposal, &advised) {
            (Some(proposal), Some(advised)) => {
                proposal.breaks_under = examiner.breaks_under(advised)?;
                proposal.compare_with(&current, worst);
            }
            _ => current.breaks_under = examiner.breaks_under(&today)?,
        }
        let chosen = advised.as_ref().zip(proposal.as_ref());
        let alternatives = chosen
            .map(|chosen| self.alternatives(&ranked, chosen, &today))
            .transpose()?;
        let safer = safer.map(|safer| {
            let mut own = examiner.proposal(&safer);
            own.compare_with(proposal.as_ref().unwrap_or(&current), worst);
            own
        });
        let deliver = |advised: &Examined| {
            Deliverables::of(designs, &advised.design, &advised.changes, lab.runner)
        };
        let Deliverables {
            settings,
            patch,
            export,
            exported_place,
        } = advised
            .as_ref()
            .map(deliver)
            .transpose()?
            .unwrap_or_default();
        Ok(Advice {
            name: subject.plan.document.name.clone(),
            policy: subject.name.clone(),
            outcome,
            current,
            advised: proposal,
            alternatives: alternatives.unwrap_or_default(),
            safer,
            instead: match &capacity {
                Some(Capacity::Enough { raise, only_in, .. }) => Some(format!("{raise}{only_in}")),
                _ => None,
            },
            capacity,
            settings,
            patch,
            export,
            variants: subject
                .cases
                .iter()
                .map(|case| case.label.clone())
                .collect(),
            doubts: examiner
                .doubts_about(advised.as_ref().unwrap_or(&today))
                .iter()
                .map(|case| case.label.clone())
                .collect(),
            warnings: Vec::new(),
            diagnostics: Vec::new(),
            fresh_seed: examiner.trials().seed,
            trials: examiner.trials().count,
            floor_s: today.rows[worst].floor_seconds(),
            assumed_latency_slo_s: self
                .diagnosis
                .patience
                .map(|patience| patience.time.as_secs()),
            remarks: Remarks {
                exported_place,
                ..self.remarks(&today, advised.as_ref())?
            },
            sources: subject.plan.sources(),
            tree: advised
                .as_ref()
                .map(|advised| comparing(subject, &advised.changes))
                .transpose()?,
            diagnosis: self.diagnosis,
        })
    }

    /// Where trials are costly, the search keeps to the variant that goes worst.
    fn search(&self, today: &Examined) -> Search<'_> {
        let Examiner {
            lab,
            designs,
            to_fix,
            worst,
            harder_cases,
            wrong_guesses,
        } = self.examiner;
        let affords_all = lab.budget.trials_for(0.5) >= 120.0 * to_fix.len() as f64;
        let others = to_fix
            .iter()
            .filter(|place| *place != worst)
            .map(|place| &lab.subject.cases[*place]);
        let others = others.take(if affords_all { usize::MAX } else { 0 });
        Search {
            lab,
            designs,
            cases: [designs.case].into_iter().chain(others).collect(),
            worse_cases: harder_cases.iter().rev().chain(wrong_guesses).collect(),
            outage_today: today.outage,
            ordinary_day_today: today.with_no_incident.clone(),
        }
    }

    /// The first of the `ranked` designs that passes every check. With requirements, the first that also meets them.
    fn choose(&self, ranked: &[Design], today: &Examined) -> Result<Option<Examined>> {
        let Examiner { lab, designs, .. } = self.examiner;
        let mut closest = None;
        let better_than_today = ranked.iter().take_while(|design| !design.is_empty());
        for (place, design) in better_than_today
            .filter(|design| !designs.needs_sharing(design))
            .take(MOST_EXAMINED)
            .enumerate()
        {
            if place > 1 && lab.budget.share_spent() > 1.0 {
                break;
            }
            let mut examined = self.with_margin(design)?;
            let is_enough =
                self.examiner.is_sound(&examined) || lab.subject.requirements.is_empty();
            if !self.examiner.does_no_harm(&examined, today) || (closest.is_some() && !is_enough) {
                continue;
            }
            self.examiner.stress(&mut examined)?;
            if self.examiner.is_worth_it(&examined, today)
                && self.examiner.holds_when_worse(&examined, today)
            {
                if is_enough {
                    return Ok(Some(examined));
                }
                closest = Some(examined);
            }
        }
        Ok(closest)
    }

    /// The fewest attempts that got a job through a few trials may have been luck, so it gets the next number.
    fn with_margin(&self, design: &Design) -> Result<Examined> {
        let Examiner { lab, designs, .. } = self.examiner;
        let examined = self.examiner.examine(design)?;
        let next = designs.more_patient(design).into_iter().next();
        let Some(next) = next.filter(|_| !self.model.workload().is_open_loop()) else {
            return Ok(examined);
        };
        let patient = self.examiner.examine(&next)?;
        let is_worse = lab
            .score(&examined.rows)
            .beats_by(&lab.score(&patient.rows), 0.0);
        Ok(if is_worse { examined } else { patient })
    }

    /// Designs that work in another way than the `advice`, and that are better than it in some respect.
    fn alternatives(
        &self,
        ranked: &[Design],
        (advised, advice): (&Examined, &Proposal),
        today: &Examined,
    ) -> Result<Vec<Proposal>> {
        let Examiner {
            lab,
            designs,
            worst,
            ..
        } = *self.examiner;
        let lead = |design: &Design| {
            designs
                .remedies_of(design)
                .next()
                .map(|remedy| (remedy.setting, remedy.needs_sharing))
        };
        let mut leads = vec![None, lead(&advised.design)];
        let mut alternatives = Vec::new();
        let shared = ranked.iter().filter(|design| designs.needs_sharing(design));
        for design in shared.chain(ranked) {
            let is_the_advice_and_more = advised.design.iter().all(|index| design.contains(index));
            if leads.contains(&lead(design)) || is_the_advice_and_more {
                continue;
            }
            if alternatives.len() == MOST_ALTERNATIVES
                || leads.len() > MOST_ALTERNATIVES + 3
                || lab.budget.share_spent() > 0.9
            {
                break;
            }
            leads.push(lead(design));
            let mut examined = self.examiner.examine(design)?;
            let mut proposal = self.examiner.proposal(&examined);
            proposal.compare_with(advice, worst);
            let leaves_the_fault =
                self.examiner.is_sound(advised) && !self.examiner.is_sound(&examined);
            if proposal.gains.is_empty()
                || leaves_the_fault
                || !self.examiner.does_no_harm(&examined, today)
            {
                continue;
            }
            self.examiner.stress(&mut examined)?;
            proposal.with_no_incident = examined.with_no_incident.clone();
            if self.examiner.is_worth_it(&examined, today)
                && self.examiner.holds_when_worse(&examined, today)
            {
                alternatives.push(proposal);
            }
        }
        Ok(alternatives)
    }

    /// Where the retries would make a storm of a total outage, and no harmless design prevents that: the one that does so at the least cost.
    fn safer(&self, kept: &Examined) -> Result<Option<Examined>> {
        let Examiner { lab, designs, .. } = self.examiner;
        if !kept.outage.is_some_and(|load| load.is_alarming()) {
            return Ok(None);
        }
        let mut best: Option<Examined> = None;
        let mut examined_count = 0;
        for design in designs.with_fewer_retries(&kept.design) {
            if examined_count == MOST_EXAMINED || (best.is_some() && lab.budget.share_spent() > 1.0)
            {
                break;
            }
            if lab
                .outage_load(&designs.changes(&design)?)?
                .is_none_or(|load| load.is_alarming())
            {
                continue;
            }
            examined_count += 1;
            let examined = self.examiner.examine(&design)?;
            let score = |design: &Examined| lab.score(&design.rows[self.examiner.worst..][..1]);
            if examined.rows.iter().all(is_stable)
                && best
                    .as_ref()
                    .is_none_or(|best| score(&examined).beats_by(&score(best), 2.0))
            {
                best = Some(examined);
            }
        }
        if let Some(best) = &mut best {
            self.examiner.stress(best)?;
        }
        Ok(best)
    }

    /// Whether the `safer` design passes every check, and leaves the user no trade to weigh against the one that would be `kept`.
    fn is_plainly_better(&self, safer: &Examined, kept: &Examined, today: &Examined) -> bool {
        let examiner = self.examiner;
        let against = |other: &Examined| {
            let mut proposal = examiner.proposal(safer);
            proposal.compare_with(&examiner.proposal(other), examiner.worst);
            proposal
        };
        let is_as_sound = examiner.is_sound(safer) || !examiner.is_sound(kept);
        // Ending a little sooner is no reason to advise a change that would make a storm.
        let may_be_slower = !kept.design.is_empty() && !against(today).gains.is_empty();
        let is_slight =
            |cost: &Aspect| *cost == Aspect::Effort || (*cost == Aspect::Time && may_be_slower);
        against(kept).costs.iter().all(is_slight)
            && is_as_sound
            && examiner.does_no_harm(safer, today)
            && examiner.holds_when_worse(safer, today)
    }

    fn remarks(&self, today: &Examined, advised: Option<&Examined>) -> Result<Remarks> {
        let Examiner { lab, designs, .. } = self.examiner;
        let subject = lab.subject;
        let title = |node: usize| {
            designs
                .case
                .document
                .title_of(&self.model.nodes[node].name)
                .to_owned()
        };
        let mut remarks = Remarks {
            is_for_the_server: lab.is_for_the_server,
            clients_policy: (subject.name != subject.row).then(|| subject.row.clone()),
            settled: subject.settled.clone(),
            outage_rate_without_retries: today
                .outage
                .map(|load| load.without_retries / load.seconds),
            bottleneck: title(self.diagnosis.node),
            floor_is_rough: Floor::of(self.model).is_some_and(|floor| !floor.is_exact),
            ..Remarks::default()
        };
        for guess in subject.guesses()? {
            let in_words = |value| {
                let clause = guess.as_clause(value, &designs.case.document);
                (guess.as_setting(value), clause)
            };
            remarks
                .doubts_in_words
                .extend(guess.others.iter().map(in_words));
        }
        let Some(advised) = advised else {
            return Ok(remarks);
        };
        let own = designs.own_changes(&advised.design);
        let by_layers = |key: &str| {
            designs.remedies_of(&advised.design).any(|remedy| {
                remedy.names_every_layer() && remedy.changes.iter().any(|change| change.is_of(key))
            })
        };
        if own.iter().any(|change| {
            change.table.policy() == Some(&subject.row) && !by_layers(&change.keys[0])
        }) {
            let inheriting = designs
                .sites
                .iter()
                .filter(|site| site.is_inherited && site.depth == 0);
            remarks.inheriting_servers = inheriting
                .filter_map(|site| Some(title(site.layer(self.model)?.calling_node?)))
                .collect();
        }
        let as_written = write(&subject.plan.document);
        let is_overruled = |case: &&Case| {
            let tree = write(&case.document);
            own.iter()
                .any(|change| change.path().find(&tree) != change.path().find(&as_written))
        };
        remarks.overruled_variants = subject
            .cases
            .iter()
            .filter(is_overruled)
            .map(|case| case.label.clone())
            .collect();
        let keys: IndexSet<String> = advised.changes[own.len()..]
            .iter()
            .map(|change| change.keys[0].clone())
            .filter(|key| key != "deadline_check" && key != "retry_too_large")
            // The advice itself names the backoff that the user gets.
            .filter(|key| key != "backoff" || !own.iter().any(|change| change.is_of(key)))
            .collect();
        remarks.changed_by_the_target = keys.into_iter().collect();
        let model = subject.model_of(designs.case, &advised.changes)?;
        let pitfalls = of_policy(&model, 100).into_iter();
        remarks.outlasting = pitfalls
            .filter(|pitfall| pitfall.code() == Code::InnerOutlastsOuter)
            .map(|pitfall| pitfall.to_string())
            .collect();
        Ok(remarks)
    }
}
