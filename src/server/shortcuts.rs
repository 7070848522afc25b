//! Which servers are simple enough for a trial to take a shorter way through them.

use super::settings::Settings;

impl Settings {
    /// Whether every attempt is answered at the instant it is sent.
    pub fn is_instant(&self) -> bool {
        self.latency.is_zero() && self.answers_on_arrival()
    }

    /// Whether it needs nothing of its callers but their attempts, and calls no one itself.
    pub fn works_alone(&self) -> bool {
        // Every key is named, so that a new one does not compile until it is placed here.
        let Self {
            conflict,
            cancel,
            depends_on,
            change,
            outlier,
            balance,
            queue,
            // These follow from `change`.
            stages: _,
            // These concern only its dependencies.
            cache: _,
            pass_through: _,
            fan_out: _,
            policy: _,
            // Whoever sends an attempt spends this.
            latency: _,
            // A running `Server` honours these by itself.
            service: _,
            service_per: _,
            time_per_unit: _,
            slowdown: _,
            rejection_cost: _,
            limit: _,
            fault: _,
            zones: _,
            autoscale: _,
            workers: _,
            respect_deadline: _,
            error_rate: _,
            error_status: _,
            replicas: _,
            retry_after: _,
            advertise: _,
            ban: _,
            default_cost: _,
            write_cost: _,
            // These play no part in a trial.
            preset: _,
            description: _,
            key_header: _,
            success_body: _,
            failure_body: _,
            reply: _,
            api: _,
        } = self;
        let hears_of_timeouts = outlier.is_some() || balance.reads_load();

        let answers_out_of_turn = self.restarts() || queue.is_ranked() || !change.is_empty();
        !conflict && !cancel && depends_on.is_empty() && !hears_of_timeouts && !answers_out_of_turn
    }

    /// Whether every attempt is answered as it arrives, by the limits and its luck alone.
    pub fn answers_on_arrival(&self) -> bool {
        // Every key is named, so that a new one does not compile until it is placed here.
        let Self {
            service,
            service_per,
            time_per_unit: _,
            slowdown,
            rejection_cost,
            conflict,
            limit,
            fault,
            depends_on,
            change,
            stages: _,
            outlier,
            autoscale,
            // These matter only to a fault or a dependency.
            zones: _,
            cache: _,
            pass_through: _,
            // These matter only to an attempt that takes time.
            workers: _,
            queue: _,
            cancel: _,
            respect_deadline: _,
            fan_out: _,
            policy: _,
            // This is spent outside the server.
            latency: _,
            // An answer on arrival takes account of these.
            error_rate: _,
            error_status: _,
            replicas: _,
            balance: _,
            retry_after: _,
            advertise: _,
            ban: _,
            default_cost: _,
            write_cost: _,
            // These play no part in a trial.
            preset: _,
            description: _,
            key_header: _,
            success_body: _,
            failure_body: _,
            reply: _,
            api: _,
        } = self;
        service.is_zero()
            && service_per.is_empty()
            && slowdown.is_zero()
            && rejection_cost.is_zero()
            && !conflict
            && limit.values().all(|limit| !limit.rule.holds_attempts())
            && fault.is_empty()
            && depends_on.is_empty()
            && change.is_empty()
            && outlier.is_none()
            && autoscale.is_none()
    }
}
