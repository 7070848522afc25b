//! Why a row loses calls: which server or limit ran out, when, and how much of its load was retries.

use super::context::Context;
use super::figures::capitalized;
use super::page::Fact;
use crate::metrics::MetricUnit;
use crate::policy::Stop;
use crate::record::{Bottleneck, Problem};
use crate::results::Cause;
use crate::units::{Nanos, counted};

/// A cause of a smaller share of the failures than this is left out.
const NOTABLE_SHARE: f64 = 0.2;

pub(super) fn facts(context: &Context, causes: &[Cause]) -> Vec<Fact> {
    let names = context.names();
    let fact = |cause: &Cause| {
        let name = names.of(&context.results.rows[cause.row]);
        Fact::new(
            "Why",
            format!(
                "With {name}, {} (From trial {}.)",
                explanation(context.document().title_of(""), &cause.bottlenecks),
                cause.trial
            ),
        )
    };
    causes.iter().map(fact).collect()
}

/// It begins in lower case, and ends with a full stop. `title` is what reports call `[server]`.
pub(super) fn explanation(title: &str, bottlenecks: &[Bottleneck]) -> String {
    let main = &bottlenecks[0];
    let mut text = format!("{} {}{}.", what(title, main), when(main), trigger(main));
    if main.down_until.is_some() {
        text = format!(
            "{} is down{}, and then {} {}.",
            server(title, main),
            trigger(main),
            what(title, main),
            when(main)
        );
    }
    text += &load(title, main);
    text += &connections(main);
    text += give_up(main);
    if let Some(other) = bottlenecks
        .get(1)
        .filter(|other| other.share_of_failures >= NOTABLE_SHARE)
    {
        text += &format!(
            " {} {}, which accounts for {} of the failed calls.",
            capitalized(&what(title, other)),
            when(other),
            percent(other.share_of_failures)
        );
    }
    text
}

fn server(title: &str, bottleneck: &Bottleneck) -> String {
    match (bottleneck.server.as_str(), title) {
        ("", "server") => "the server".to_owned(),
        ("", name) | (name, _) => format!("`{name}`"),
    }
}

fn what(title: &str, bottleneck: &Bottleneck) -> String {
    let server = server(title, bottleneck);
    match bottleneck.problem {
        Problem::Limit(_) if bottleneck.server.is_empty() => {
            format!("the limit `{}` rejects attempts", bottleneck.limit)
        }
        Problem::Limit(_) => format!(
            "the limit `{}` of {server} rejects attempts",
            bottleneck.limit
        ),
        Problem::Ban => format!("{server} bans the clients"),
        Problem::Workers if bottleneck.probe_actions > 0 => format!(
            "health probes take replicas of {server} out of service, and it is out of workers"
        ),
        Problem::Workers => format!("{server} is out of workers"),
        Problem::Errors => format!("{server} answers with errors"),
        Problem::Conflicts => format!("writes to {server} conflict"),
        Problem::Slow => format!("{server} does not answer in time"),
        Problem::Down if bottleneck.probe_actions > 0 => {
            format!("health probes take replicas of {server} out of service")
        }
        Problem::Down => format!("replicas of {server} are down"),
        Problem::TooManyConnections => {
            format!("{server} is at its `connections.max`, and refuses connections")
        }
        Problem::Pool => format!("attempts wait too long for a pooled connection to {server}"),
        Problem::Connecting => format!("new connections to {server} are not ready in time"),
        Problem::Horizon => {
            "the simulation ends (`horizon`) before it finishes the calls that start".into()
        }
        Problem::Breaker => format!("a client's own breaker or throttle refuses calls to {server}"),
        Problem::NeverSent => "some calls are never sent, and the code gives them up".into(),
        Problem::ClientQueue => "calls wait too long in the client's own pacer or semaphore".into(),
    }
}

fn seconds(time: Nanos) -> String {
    MetricUnit::Seconds.show(time.as_secs())
}

fn percent(share: f64) -> String {
    if (0.01..=0.99).contains(&share) {
        format!("{:.0}%", share * 100.0)
    } else {
        MetricUnit::Share.show(share)
    }
}

fn when(bottleneck: &Bottleneck) -> String {
    let (start, end) = (*bottleneck.time.start(), *bottleneck.time.end());
    // A first failure in the first 1% of the time is shown as "the start".
    let start = if start.0 < end.0 / 100 {
        "the start".into()
    } else {
        seconds(start)
    };
    match seconds(end) {
        _ if bottleneck.lasts_until_traffic_stops => {
            format!("from {start} until the traffic stops")
        }
        end if end == start || bottleneck.time.end().is_zero() => format!("at {end}"),
        end => format!("from {start} to {end}"),
    }
}

fn trigger(bottleneck: &Bottleneck) -> String {
    let Some(trigger) = &bottleneck.trigger else {
        return String::new();
    };
    let kind = if trigger.is_fault { "fault" } else { "phase" };
    let (start, end) = (trigger.time.start, trigger.time.end);
    if start == end {
        format!(
            " (the {kind} `{}` comes at {})",
            trigger.name,
            seconds(start)
        )
    } else {
        format!(
            " (the {kind} `{}` lasts from {} to {})",
            trigger.name,
            seconds(start),
            seconds(end)
        )
    }
}

fn load(title: &str, bottleneck: &Bottleneck) -> String {
    if matches!(
        bottleneck.problem,
        Problem::Breaker | Problem::ClientQueue | Problem::NeverSent | Problem::Horizon
    ) || bottleneck.attempts == 0.0
    {
        return String::new();
    }
    let length = (*bottleneck.time.end() - *bottleneck.time.start()).as_secs();
    let count = |count: f64| MetricUnit::Count.show(count);
    let load = if length >= 5.0 && bottleneck.attempts >= 10.0 * length {
        format!(
            "{} attempts a second",
            count((bottleneck.attempts / length).round())
        )
    } else {
        format!(
            "{} attempt{}",
            count(bottleneck.attempts),
            if bottleneck.attempts == 1.0 { "" } else { "s" }
        )
    };
    let retries = match bottleneck.retries / bottleneck.attempts {
        0.0 => "none is a retry".into(),
        share => format!("{} are retries", percent(share)),
    };
    let server = server(title, bottleneck);
    // An attempt that finds no connection never reaches the server.
    let may_not_arrive = bottleneck.handshakes > 0.0
        || matches!(
            bottleneck.problem,
            Problem::Down | Problem::TooManyConnections | Problem::Pool | Problem::Connecting
        );
    if may_not_arrive {
        format!(" During that time its callers make {load}, of which {retries}.")
    } else {
        format!(" During that time {server} gets {load}, of which {retries}.")
    }
}

/// What handshakes, the backlog and probes have to do with it.
fn connections(bottleneck: &Bottleneck) -> String {
    let count = |count: f64| MetricUnit::Count.show(count);
    let mut text = String::new();
    if bottleneck.handshake_share >= NOTABLE_SHARE {
        text += &format!(
            " The handshakes of {} new connections alone need {:.0}% of its workers' time.",
            count(bottleneck.handshakes),
            bottleneck.handshake_share * 100.0
        );
    }
    if bottleneck.dropped_connects > 0.0 {
        text += &format!(
            " Connects dropped without an answer: {}.",
            count(bottleneck.dropped_connects)
        );
    }
    if bottleneck.probe_actions > 0 {
        text += &format!(
            " A replica is taken out or restarted {}.",
            counted(bottleneck.probe_actions, "time")
        );
    }
    text
}

/// Running out of attempts goes without saying.
fn give_up(bottleneck: &Bottleneck) -> &'static str {
    match bottleneck.stop {
        Some(Stop::Budget) => " The calls give up when the retry budget is spent.",
        Some(Stop::Deadline) => " The calls give up at their deadline.",
        Some(Stop::NotRetried | Stop::Write) => " The policy does not retry these failures.",
        Some(Stop::Permanent) => " The calls give up, since the limit will never lift.",
        Some(Stop::TooLarge) => " The calls cost more than the limit can ever hold.",
        Some(Stop::HintTooLong) => {
            " The calls give up, since the server asks for a longer wait than the policy allows."
        }
        _ => "",
    }
}
