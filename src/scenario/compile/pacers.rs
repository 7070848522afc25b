//! The pacers that a policy's `pace` describes, against one server.

use super::builder::{Caller, ModelBuilder};
use crate::policy::{Audience, Flow, Meter, Pace, Pacer, Policy};
use crate::server::ServerRules;
use crate::server::limit::Limit;
use crate::settings::{Checked, Under, ensure};
use crate::units::{Scope, Unit};

impl ModelBuilder<'_> {
    pub(super) fn pacers(
        &self,
        policy: &Policy,
        node: usize,
        caller: &Caller,
    ) -> Checked<Vec<Pacer>> {
        let server = &self.model.nodes[node].rules;
        let mut pacers = Vec::new();
        for pace in policy.pace.iter() {
            let unit = pace.unit.as_deref().map(|name| self.unit(name));
            let unit = unit.transpose().under(&["unit"])?;
            if pace.writes_only && !caller.writes {
                continue;
            }
            ensure(
                !(pace.writes_only && caller.reads),
                "writes_only",
                "cannot tell calls apart where classes mix reads and writes; make the writes a background group",
            )?;
            match pace.kind.flow() {
                Flow::Fixed(meter) => {
                    pacers.push(self.pacer(
                        node,
                        pace,
                        meter,
                        unit.unwrap_or(Unit::REQUESTS),
                        pace.scope,
                    ));
                }
                Flow::Mirror { share, burst } => {
                    let is_mirrored = |limit: &&Limit| {
                        !limit.is_off && unit.is_none_or(|unit| unit == limit.unit_index)
                    };
                    for limit in server.limit.values().filter(is_mirrored) {
                        // A pacer cannot be wider than the counter that it mirrors.
                        let scope = pace.scope.min(limit.scope);
                        let meter = mirror(server, limit, scope, share, burst);
                        pacers.extend(
                            meter.map(|meter| {
                                self.pacer(node, pace, meter, limit.unit_index, scope)
                            }),
                        );
                    }
                }
            }
        }
        Ok(pacers)
    }

    fn pacer(&self, node: usize, pace: &Pace, meter: Meter, unit: Unit, scope: Scope) -> Pacer {
        let unknown_units: Vec<_> = self
            .limits_settled_later(node)
            .map(|limit| limit.unit_index)
            .collect();
        let is_meant =
            pace.unit.is_some() || unknown_units.is_empty() || unknown_units.contains(&unit);
        let estimate = pace.estimate.filter(|_| is_meant && unit != Unit::REQUESTS);
        Pacer {
            meter,
            unit,
            scope,
            estimate: estimate.map(|amount| amount.0),
            audience: if pace.retries_only {
                Audience::Retries
            } else {
                Audience::Everyone
            },
            max_wait: pace.max_wait,
            jitter: pace.jitter,
        }
    }
}

/// A bucket at this `share` of a limit's rate; `None` if the limit has no rate.
fn mirror(
    server: &ServerRules,
    limit: &Limit,
    scope: Scope,
    share: f64,
    burst: Option<u64>,
) -> Option<Meter> {
    let (rate, own_burst, own_initial) = limit.rule.mirror()?;
    // A client that sticks to a replica sees only that one.
    let replicas = if scope == Scope::Client && server.is_sticky() {
        1
    } else {
        server.fleet.replicas
    };
    let buckets = if limit.rule.bucket().is_some() {
        replicas
    } else {
        1
    };
    Some(Meter::Bucket {
        rate: rate.scaled(share * replicas as f64),
        burst: burst.unwrap_or(own_burst * buckets),
        initial: burst.unwrap_or(own_initial * buckets),
    })
}
