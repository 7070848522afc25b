//! What a trial records: a tally for each section, and notes for an observer if there is one.

use super::call::CallContext;
use super::model::{Layer, Model};
use super::observer::{CallId, Ending, Note, Observer};
use super::tally::Tally;
use super::write::{Duplicate, Write};
use crate::metrics::{MetricUnit, Section};
use crate::policy::Stop;
use crate::protocol::{Class, Response};
use crate::server::Totals;
use crate::units::{Nanos, TimingNoise, Unit};

/// A call that is over.
#[derive(Clone, Copy)]
pub(super) struct EndedCall {
    pub id: CallId,
    pub class: Class,
    pub client: u32,
    pub started: Nanos,
    pub ending: Ending,
    pub stop: Option<Stop>,
}

pub(super) struct Ledger<'a> {
    model: &'a Model,
    /// In the order of [`Model::tallied_sections`].
    tallies: Vec<Tally>,
    /// The place of the first class among them.
    first_class: usize,
    observer: Option<Box<dyn Observer + 'a>>,
}

impl<'a> Ledger<'a> {
    pub fn new(model: &'a Model, observer: Option<Box<dyn Observer + 'a>>) -> Self {
        let tallies = model
            .tallied_sections()
            .map(|section| Tally::new(model, section))
            .collect();
        Self {
            model,
            tallies,
            first_class: model.section_index(Section::Class(0)),
            observer,
        }
    }

    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Counts something of a request that `layer` sends. The periods that hold `time` count it too.
    #[inline(always)]
    pub fn count(
        &mut self,
        layer: &Layer,
        class: Class,
        time: Nanos,
        count: impl Fn(&mut Tally) + Copy,
    ) {
        self.count_in_section(layer, class, time, count);
        if let Some(provider) = layer.provider_index {
            self.count_at_provider(provider, &count);
        }
        if let Some(member) = layer.member {
            self.count_for_member(member, &count);
        }
    }

    /// The same for a call of `layer`.
    #[inline(always)]
    pub fn count_call(
        &mut self,
        layer: &Layer,
        class: Class,
        time: Nanos,
        count: impl Fn(&mut Tally) + Copy,
    ) {
        if layer.counts_calls {
            self.count_in_section(layer, class, time, count);
        }
        if let Some(provider) = layer.provider_index
            && layer.is_one_stay
        {
            self.count_at_provider(provider, &count);
        }
        // The mix itself is the outermost layer.
        if let Some(member) = layer.member
            && layer.depth == 1
        {
            self.count_for_member(member, &count);
        }
    }

    /// `node` has given this `response` to an attempt of the call with this `context`.
    #[inline(always)]
    pub fn count_served(&mut self, node: usize, context: &CallContext, response: &Response) {
        if !response.succeeded() {
            return;
        }
        if let Some(duplicate) = context.write.as_ref().and_then(Write::apply) {
            self.count_duplicate(context.class.group.into(), node, duplicate);
        }
        if self.model.has_fallbacks() {
            let tally = &mut self.tallies[self.model.section_index(Section::of_provider(node))];
            for (unit, spent) in (0..).map(Unit).zip(&mut tally.spent) {
                *spent += context.cost.of(unit);
            }
        }
    }

    #[inline(always)]
    fn count_in_section(
        &mut self,
        layer: &Layer,
        class: Class,
        time: Nanos,
        count: impl Fn(&mut Tally) + Copy,
    ) {
        count(&mut self.tallies[layer.section_index]);
        if layer.has_periods {
            self.count_in_periods(time, &count);
        }
        if layer.has_classes && class.number > 0 {
            count(&mut self.tallies[self.first_class + usize::from(class.number) - 1]);
        }
    }

    #[cold]
    fn count_at_provider(&mut self, provider: usize, count: &dyn Fn(&mut Tally)) {
        count(&mut self.tallies[provider]);
    }

    #[cold]
    fn count_for_member(&mut self, member: usize, count: &dyn Fn(&mut Tally)) {
        count(&mut self.tallies[self.model.section_index(Section::Member(member))]);
    }

    #[cold]
    fn count_in_periods(&mut self, time: Nanos, count: &dyn Fn(&mut Tally)) {
        let first = self.model.section_index(Section::Period(0));
        for (period, tally) in self.model.periods.values().zip(&mut self.tallies[first..]) {
            if period.contains(time) {
                count(tally);
            }
        }
    }

    /// The workload's tally and the observer, for a loop that has no other section to count.
    pub fn main_parts(&mut self) -> (&mut Tally, Option<&mut (dyn Observer + 'a)>) {
        (&mut self.tallies[0], self.observer.as_deref_mut())
    }

    pub fn next_sample(&self) -> Nanos {
        self.observer
            .as_ref()
            .map_or(Nanos::NEVER, |observer| observer.next_sample())
    }

    /// The note is made only if there is an observer.
    #[inline(always)]
    pub fn note<'n>(&mut self, now: Nanos, note: impl FnOnce() -> Note<'n>) {
        if let Some(observer) = &mut self.observer {
            observer.note(now, note());
        }
    }

    #[inline(always)]
    pub fn call_ended(&mut self, now: Nanos, layer: &Layer, call: EndedCall) {
        let EndedCall {
            id,
            class,
            client,
            started,
            ending,
            stop,
        } = call;
        self.count_call(
            layer,
            class,
            started,
            #[inline(always)]
            |tally| tally.call_ended(now, started, client, ending),
        );
        if layer.is_outermost() {
            self.note(now, || Note::Call {
                call: id,
                client,
                started,
                ending,
                stop,
            });
        }
    }

    /// A group counts its calls, however many of their parts are duplicated. A service counts its own parts.
    fn count_duplicate(&mut self, group: usize, node: usize, duplicate: Duplicate) {
        self.tallies[group].duplicates += u64::from(duplicate.is_first_of_call);
        if node > 0 {
            self.tallies[self.model.section_index(Section::Service(node))].duplicates += 1;
        }
    }

    /// Ends the trial, in either loop, and appends its value for each of the model's columns.
    ///
    /// `servers` gives the totals and the wasted worker time of each node that has run, in order. Each says
    /// whether it had timing noise, and `had_timing_noise` says so for the clients.
    pub fn finish(
        mut self,
        servers: impl IntoIterator<Item = (Totals, Nanos)>,
        mut had_timing_noise: bool,
        values: &mut Vec<f64>,
    ) {
        let model = self.model;
        for (group, tally) in model.groups.iter().zip(&mut self.tallies) {
            // A batch's calls that never began are unfinished too.
            let is_planned = !(model.has_outside_calls && group.is_workload());
            if is_planned && group.workload.is_closed_loop() && !group.workload.is_polling() {
                tally.calls = group.workload.calls() as u64;
            }
        }
        for (node, (totals, wasted)) in servers.into_iter().enumerate() {
            let tally = &mut self.tallies[model.section_index(Section::of_node(node))];
            had_timing_noise |= totals.had_timing_noise;
            tally.server = totals;
            tally.wasted = wasted;
        }
        let calls_of_all_groups = self.tallies[..model.groups.len()]
            .iter()
            .map(|tally| tally.calls)
            .sum();
        for tally in &mut self.tallies {
            tally.close(calls_of_all_groups);
        }
        for (place, column) in model.columns.iter().enumerate() {
            let tally = &mut self.tallies[model.section_index(column.section)];
            let value = match column.section {
                Section::Limit { limit, .. } => tally.rejected_by(limit),
                Section::Cost { unit, .. } => tally.spent[usize::from(unit.0)] as f64,
                _ if place >= model.reported_count => tally.time_counting_lost_calls(column.metric),
                _ => tally.value(column.metric),
            };
            let has_noise = had_timing_noise && column.metric.unit() == MetricUnit::Seconds;
            values.push(if has_noise {
                TimingNoise::removed_from(value)
            } else {
                value
            });
        }
    }
}
