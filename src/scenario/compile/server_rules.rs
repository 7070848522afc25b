//! A server's keys, compiled into the rules that a trial runs.

use indexmap::IndexMap;

use crate::scenario::edit::merge::merge;
use crate::server::{
    Answers, Dependencies, FleetRules, Limit, ServerRules, ServerSettings, Stage, Work,
};
use crate::settings::{Checked, Under, ensure, read, write};
use crate::units::Unit;

/// Finds a unit of cost by its name.
type UnitLookup<'a> = &'a dyn Fn(&str) -> Checked<Unit>;

/// The name of each `change` in order of time, with all of the server's settings after it.
pub(super) fn after_each_change(server: &ServerSettings) -> Checked<Vec<(&str, ServerSettings)>> {
    if server.change.is_empty() {
        return Ok(Vec::new());
    }
    let mut changes: Vec<_> = server.change.iter().collect();
    changes.sort_by_key(|(_, change)| change.at);
    let mut tree = write(server);
    for fixed in ["change", "fault", "cache"] {
        tree.as_object_mut()
            .expect("settings are a table")
            .shift_remove(fixed);
    }
    let mut stages = Vec::new();
    for (name, change) in changes {
        merge(
            &mut tree,
            &change.keys.clone().into(),
            &mut vec!["server".into()],
        );
        let checked = |settings: ServerSettings| {
            settings.check()?;
            ensure(
                settings.workers.is_some() == server.workers.is_some(),
                "workers",
                "can change only from one number to another; give the server `workers` from the start",
            )?;
            ensure(
                settings.connections.is_some() == server.connections.is_some(),
                "connections",
                "cannot be added or removed during a trial; give the server `connections` from the start",
            )?;
            Ok(settings)
        };
        stages.push((
            name.as_str(),
            read(&tree).and_then(checked).under(&["change", name])?,
        ));
    }
    Ok(stages)
}

pub(super) fn compile(server: &ServerSettings, unit: UnitLookup) -> Checked<ServerRules> {
    let mut stages = Vec::new();
    for (name, settings) in after_each_change(server)? {
        stages.push(Stage {
            from: server.change[name].at,
            empties_queues: server.change[name].empty_queue,
            rules: one_stage(settings, unit).under(&["change", name])?,
        });
    }
    let mut rules = ServerRules {
        stages,
        ..one_stage(server.clone(), unit)?
    };
    let replicas = rules.most_replicas();
    for (name, fault) in &mut rules.fault {
        fault
            .bind(replicas, server.zones.0)
            .under(&["fault", name])?;
    }
    align_limits(&mut rules)?;
    Ok(rules)
}

fn one_stage(settings: ServerSettings, unit: UnitLookup) -> Checked<ServerRules> {
    let passes_through = settings.passes_through();
    let ServerSettings {
        deployment: _,
        from_config: _,
        mut limit,
        mut cache,
        ..
    } = settings;
    for (name, limit) in &mut limit {
        limit.bind(unit).under(&["limit", name])?;
    }
    if let Some(cache) = &mut cache {
        cache.bind();
    }
    let mut time_per_unit = Vec::new();
    for (name, time) in &settings.service_per {
        time_per_unit.push((unit(name).under(&["service_per", name])?, *time));
    }
    Ok(ServerRules {
        latency: settings.latency,
        fault: settings.fault,
        limit,
        ban: settings.ban,
        connections: settings.connections,
        work: Work {
            service: settings.service,
            time_per_unit,
            slowdown: settings.slowdown,
            rejection_cost: settings.rejection_cost,
            workers: settings.workers.map(|workers| workers.0),
            queue: settings.queue,
            cancel: settings.cancel,
            respect_deadline: settings.respect_deadline,
            conflict: settings.conflict,
        },
        answers: Answers {
            error_rate: settings.error_rate,
            error_status: settings.error_status,
            retry_after: settings.retry_after,
            advertise: settings.advertise,
        },
        fleet: FleetRules {
            replicas: settings.replicas.0,
            balance: settings.balance,
            outlier: settings.outlier,
            probe: settings.probe,
            autoscale: settings.autoscale,
        },
        dependencies: (!settings.depends_on.is_empty()).then_some(Dependencies {
            fan_out: settings.fan_out,
            is_blocking: settings.blocking,
            passes_through,
            cache,
        }),
        stages: Vec::new(),
    })
}

/// Gives every stage the same limits in the same order, with those that it lacks switched off.
fn align_limits(rules: &mut ServerRules) -> Checked {
    let mut all: IndexMap<String, Limit> = IndexMap::new();
    for (name, limit) in rules.in_each_stage().flat_map(|stage| &stage.limit) {
        all.entry(name.clone()).or_insert_with(|| limit.clone());
    }
    ensure(
        all.len() <= ServerSettings::MOST_LIMITS,
        "change",
        "a server has at most 64 limits, over all its changes",
    )?;
    let later = rules.stages.iter_mut().map(|stage| &mut stage.rules.limit);
    for limits in later.chain([&mut rules.limit]) {
        let aligned = |(name, other): (&String, &Limit)| {
            let own = limits.get(name).cloned();
            (name.clone(), own.unwrap_or_else(|| other.switched_off()))
        };
        *limits = all.iter().map(aligned).collect();
    }
    Ok(())
}
