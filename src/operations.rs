//! What can be done with a scenario. Each method hands over to the module that does the work.

use std::io;

use crate::error::Result;
use crate::lint::{self, Explanation};
use crate::live::{self, DrivenTrial};
use crate::record::{self, TraceEvent, TracedTrial};
use crate::results::{self, Diff, Results, Study};
use crate::run::Runner;
use crate::scenario::{Plan, Point, Scenario};
use crate::search::{self, Advice, Export, Scope, Target, Tuner};

impl Scenario {
    /// Runs every trial of every row, on as many threads as rayon would use.
    ///
    /// A trial that runs away is an error. The results are the same at any number of threads. [`Self::study`] gives more control.
    pub fn run(&self) -> Result<Results> {
        let results = self.study()?.run(&Runner::new())?;
        results.runaway().map_or(Ok(results), Err)
    }

    /// What a change does: it runs this scenario and the `new` one on the same seed, and compares them row by row.
    ///
    /// ```
    /// use retrystorm::{Runner, Scenario};
    /// let old = Scenario::load("herd")?;
    /// let mut new = old.clone();
    /// new.set("policy.full-jitter.attempts", "3")?;
    /// let diff = old.diff(&new, &Runner::new())?;
    /// assert_eq!(diff.settings[0].key, "policy.full-jitter.attempts");
    /// assert!(!diff.passes());
    /// # Ok::<(), retrystorm::Error>(())
    /// ```
    pub fn diff(&self, new: &Self, runner: &Runner) -> Result<Diff> {
        results::diff(self, new, runner)
    }

    /// Checks every point of the sweep, and reads the logs that it replays.
    pub fn study(&self) -> Result<Study> {
        results::study(self)
    }

    /// The points of its sweep, the last key changing fastest. Without a sweep, one that is empty.
    pub fn points(&self) -> Result<Vec<Point>> {
        Plan::new(self)?.points()
    }

    /// Works out each compared policy's waits, total backoff and likely problems against this workload and server.
    pub fn explain(&self) -> Result<Explanation> {
        lint::explain(self)
    }

    /// The same for the policies alone, saying nothing of the workload and server.
    pub fn explain_policies(&self) -> Result<Explanation> {
        lint::explain_policies(self)
    }

    /// Runs one trial of the first compared policy, at the first point of the sweep, and shows each event to
    /// `on_event`. With a `call`, only those of the workload's call of that number.
    ///
    /// ```
    /// use retrystorm::{Metric, Runner, Scenario};
    ///
    /// let mut answers = Vec::new();
    /// let trial = Scenario::load("herd")?.trace(0, Some(20), &Runner::new(), |event| {
    ///     answers.push(event.answer.clone());
    ///     Ok(())
    /// })?;
    /// // The first 20 calls have emptied the bucket.
    /// assert_eq!([&answers[0], answers.last().unwrap()], ["429", "succeeded"]);
    /// assert_eq!(trial.get(Metric::Rejected), Some(295.0));
    /// # Ok::<(), retrystorm::Error>(())
    /// ```
    pub fn trace(
        &self,
        trial: u64,
        call: Option<u32>,
        runner: &Runner,
        on_event: impl FnMut(&TraceEvent) -> io::Result<()>,
    ) -> Result<TracedTrial> {
        record::trace(self, trial, call, runner, on_event)
    }

    /// Takes its varied keys as ranges to search. It may have one variant, but not several.
    pub fn tuner(&self) -> Result<Tuner> {
        search::tuner(self)
    }

    /// Advice on `policy`, wherever it is used. With no `policy`, on the first that is compared together with those of the services behind it.
    /// With a `target`, the advice is what that can express. Otherwise the code is for Envoy in a proxy, and Python elsewhere.
    ///
    /// ```
    /// use retrystorm::{Runner, Scenario};
    /// let mut scenario = Scenario::blank("my job");
    /// scenario.state_limits(&["60/min"])?.set("workload.calls", "100")?;
    /// let advice = scenario.advise(Some("openai"), None, &Runner::new())?;
    /// assert_eq!(advice.advised.unwrap().figures[0].lost, 0.0);
    /// # Ok::<(), retrystorm::Error>(())
    /// ```
    pub fn advise(
        &self,
        policy: Option<&str>,
        target: Option<Target>,
        runner: &Runner,
    ) -> Result<Advice> {
        search::advise(
            self,
            policy.map_or(Scope::AllPolicies, Scope::Policy),
            target,
            runner,
        )
    }

    /// Advice for the owner of the server: its limits, `Retry-After`, queue and balancing, judged over all its clients.
    ///
    /// With nginx or Envoy as the `target`, it keeps to what that can express.
    pub fn advise_server(&self, target: Option<Target>, runner: &Runner) -> Result<Advice> {
        search::advise(self, Scope::Server, target, runner)
    }

    /// One policy for another system: the first that is compared, unless `policy` names another.
    ///
    /// What the target cannot express is simulated in this scenario.
    ///
    /// ```
    /// use retrystorm::{Runner, Scenario, Target};
    /// let export = Scenario::load("herd")?.export(Some("openai"), Target::Python, &Runner::new())?;
    /// assert!(export.code().contains("max_retries=2") && export.omissions.is_empty());
    /// # Ok::<(), retrystorm::Error>(())
    /// ```
    pub fn export(&self, policy: Option<&str>, target: Target, runner: &Runner) -> Result<Export> {
        search::export(self, policy, false, target, runner)
    }

    /// The server's limits, for nginx or Envoy.
    pub fn export_server(&self, target: Target, runner: &Runner) -> Result<Export> {
        search::export(self, None, true, target, runner)
    }

    /// Begins the trial with this `number` of the driven row `name`, at one of [`Self::points`].
    pub fn drive(&self, name: &str, point: &Point, number: u64) -> Result<DrivenTrial> {
        live::drive(self, name, point, number)
    }

    /// How many trials each row has at this point, and the seed that they have.
    pub fn trials_and_seed(&self, point: &Point) -> Result<(u64, u64)> {
        let document = Plan::new(self)?.at(point)?;
        Ok((document.trials.0, document.seed.0))
    }
}
