//! From records in any layout to a log.

use std::net::IpAddr;

use super::columns::{Role, Stamp};
use super::layout::Layout;
use super::lines::ReadError;
use super::log::{Log, LoggedAttempt, LoggedHints};
use super::numbering::Numbering;
use super::reading::Reading;
use super::stamp::{self, Stamps};
use super::totals;
use crate::protocol::Status;
use crate::units::{Nanos, counted};

#[derive(Default)]
pub(super) struct LogBuilder {
    log: Log,
    stamps: Stamps,
    ends: Stamps,
    clients: Numbering,
    names_a_client: bool,
    calls: Numbering,
    /// For each record, in a log whose rows are counts, rates or totals.
    amounts: Vec<totals::Amount>,
    pub skipped: u64,
    /// Records that have no status at all, and those whose status is empty.
    without_status: u64,
    with_empty_status: u64,
    /// Whether any time that an answer took is finer than a second.
    has_fractional_elapsed: bool,
    /// Whether any such time is a number with no unit of its own.
    has_bare_elapsed: bool,
    /// The first record's server name, in a layout that may hold several servers' records.
    server_name: Option<String>,
    /// A date and a time from two columns.
    joined: String,
}

fn is_given(text: &&str) -> bool {
    !matches!(*text, "" | "-")
}

impl LogBuilder {
    pub fn skip_without_status(&mut self) {
        self.skipped += 1;
        self.without_status += 1;
    }

    /// The log turns out to have statuses, and no record so far had one.
    pub fn skip_all_so_far(&mut self) {
        let so_far = self.log.entries.len() as u64;
        *self = Self {
            skipped: self.skipped + so_far,
            without_status: so_far,
            ..Self::default()
        };
    }

    /// Adds one record, given the text of each of its columns by index.
    pub fn add<'t>(
        &mut self,
        layout: &Layout,
        column: impl Fn(usize) -> &'t str,
    ) -> Result<(), String> {
        let field = |role| {
            layout
                .columns(role)
                .first()
                .map(|index| column(*index).trim())
        };
        let given = |role| field(role).filter(is_given);
        if !layout.keeps(&column) || (layout.skips_other_lines && given(Role::Time).is_none()) {
            self.skipped += 1;
            return Ok(());
        }
        if self.log.entries.is_empty() {
            self.log.units = layout.costs.iter().map(|(unit, _)| unit.clone()).collect();
        } else if self.log.units.len() != layout.costs.len() {
            return Err("it has a cost that the first records lack".into());
        } else if self.log.entries.len() == Log::MOST_RECORDS {
            return Err(format!(
                "the log is past the limit of {} records",
                Log::MOST_RECORDS
            ));
        }
        if let Some(index) = layout.server_name {
            self.check_server(column(index), &layout.sample.names[index])?;
        }
        let stamp = self.read_time(layout, &column)?;
        let mut elapsed = Nanos::ZERO;
        for text in layout
            .columns(Role::Elapsed)
            .iter()
            .map(|index| column(*index).trim())
            .filter(is_given)
        {
            elapsed += stamp::elapsed(text, layout)?;
            self.has_bare_elapsed |= !text.ends_with(char::is_alphabetic);
        }
        self.has_fractional_elapsed |= elapsed.floor_to(Nanos::SECOND) != elapsed;
        if let Some(end) = given(Role::End) {
            elapsed = self.ends.read(end, layout)? - stamp;
        }
        self.add_costs(layout, &column)?;
        if let Some(role) = Role::AMOUNTS.into_iter().find(|role| layout.has(*role)) {
            self.amounts.push(totals::Amount {
                calls: totals::amount(layout, role, &column)?,
                rejected: totals::amount(layout, Role::Rejected, &column)?,
            });
        }
        if Role::HINTS.iter().any(|role| layout.has(*role)) {
            self.add_hints(layout, stamp, given);
        }
        self.with_empty_status += u64::from(field(Role::Status) == Some(""));
        self.log.has_statuses |= layout.has(Role::Status) || layout.has(Role::Rejected);
        self.log.has_calls |= given(Role::Call).is_some();
        self.names_a_client |= given(Role::Client).is_some();
        // A span has a status of HTTP's or of gRPC's.
        let statuses = layout.columns(Role::Status).iter();
        let written_status = statuses.map(|index| column(*index).trim()).find(is_given);
        self.log.entries.push(LoggedAttempt {
            at: if layout.stamp == Stamp::End && self.stamps.has_fractions {
                stamp - elapsed
            } else {
                stamp
            },
            elapsed,
            client: self
                .clients
                .of_repeated(given(Role::Client).map_or("", without_port)),
            call: match given(Role::Call) {
                Some(text) => self.calls.of(text),
                None => self.calls.fresh(),
            },
            status: written_status.map_or(Ok(Status::TIMEOUT), |text| status(text, layout))?,
            row: self.log.entries.len() as u32,
        });
        Ok(())
    }

    /// One call passes through several services, so their records together would count it several times.
    fn check_server(&mut self, name: &str, column: &str) -> Result<(), String> {
        let first = self.server_name.get_or_insert_with(|| name.to_owned());
        if first == name {
            return Ok(());
        }
        Err(format!(
            "it has the requests of several services, such as {first:?} and {name:?}; keep one with `where.\"{column}\"`"
        ))
    }

    fn read_time<'t>(
        &mut self,
        layout: &Layout,
        column: impl Fn(usize) -> &'t str,
    ) -> Result<Nanos, String> {
        if let [only] = layout.columns(Role::Time) {
            return self.stamps.read(column(*only).trim(), layout);
        }
        self.joined.clear();
        for index in layout.columns(Role::Time) {
            self.joined += column(*index).trim();
            self.joined.push(' ');
        }
        self.stamps.read(self.joined.trim(), layout)
    }

    fn add_costs<'t>(
        &mut self,
        layout: &Layout,
        column: impl Fn(usize) -> &'t str,
    ) -> Result<(), String> {
        for (unit, columns) in &layout.costs {
            let mut sum = 0_u32;
            for text in columns.iter().map(|index| column(*index).trim()) {
                let amount = if text == "-" && !layout.reads_answers {
                    Some(0)
                } else {
                    layout.whole(text)
                };
                sum = match amount.and_then(|amount| sum.checked_add(amount)) {
                    Some(sum) => sum,
                    None if layout.reads_answers => Log::UNKNOWN_COST,
                    None if text.is_empty() => {
                        return Err(format!(
                            "it has no {unit}; leave such records out with `where`, or give `cost.{unit}` under the workload"
                        ));
                    }
                    None => {
                        return Err(format!(
                            "{text:?} is not a whole number of {unit}; write it in plain digits, below 2^32"
                        ));
                    }
                };
            }
            self.log.costs.push(sum);
        }
        Ok(())
    }

    fn add_hints<'t>(
        &mut self,
        layout: &Layout,
        stamp: Nanos,
        given: impl Fn(Role) -> Option<&'t str>,
    ) {
        // As in `100;w=60`.
        let first_number = |role| {
            layout
                .number(given(role)?.split([';', ',']).next()?)
                .map(|number| number as f32)
        };
        // A JSON log may first have these columns far down.
        self.log
            .hints
            .resize(self.log.entries.len(), LoggedHints::default());
        self.log.hints.push(LoggedHints {
            retry_after: given(Role::RetryAfter)
                .and_then(|text| stamp::retry_after(text, stamp, layout)),
            limit: first_number(Role::Limit),
            remaining: first_number(Role::Remaining),
        });
    }

    pub fn finish(mut self, layout: &Layout) -> Result<Log, ReadError> {
        if self.log.entries.is_empty() && self.skipped > 0 {
            return Err(format!(
                "none of its {} records is a request that `where` or its layout, {}, keeps",
                self.skipped, layout.name
            )
            .into());
        }
        self.stamps.check_unit(layout)?;
        self.check_elapsed_unit(layout)?;
        let kept = self.log.entries.len() as u64;
        let mut log = std::mem::take(&mut self.log);
        log.clients = self.names_a_client.then(|| self.clients.count());
        log.resolution = if self.stamps.has_fractions {
            Nanos::ZERO
        } else {
            Nanos::SECOND
        };
        log.put_in_order()?;
        let mut warnings = Vec::from_iter(self.stamps.warning(layout));
        warnings.extend(self.status_warnings(layout));
        // Stored scenarios that replay such a log still run. `check_elapsed_unit` refuses it everywhere else.
        if self.has_bare_elapsed && layout.elapsed_unit.is_none() && layout.stamp == Stamp::End {
            warnings.push(format!(
                "the unit of {} is guessed to be seconds; say what it is with `elapsed_unit`, such as \"1ms\"",
                layout.names_of(layout.columns(Role::Elapsed))
            ));
        }
        match Role::AMOUNTS.into_iter().find(|role| layout.has(*role)) {
            Some(role) => warnings.extend(totals::spread(
                &mut log,
                role,
                layout.has(Role::Rejected),
                &self.amounts,
            )?),
            None => warnings.extend(totals::check_rows_are_calls(&log, layout)?),
        }
        log.reading = Reading::new(
            &log,
            layout,
            self.stamps.unit,
            [kept, self.skipped],
            warnings,
        );
        Ok(log)
    }

    /// Answers that all take whole seconds are far more likely to be in another unit.
    fn check_elapsed_unit(&self, layout: &Layout) -> Result<(), String> {
        let is_used = layout.reads_answers || layout.stamp == Stamp::End;
        let is_a_guess = self.has_bare_elapsed && !layout.is_sure_of_elapsed_unit;
        let takes_time = || {
            self.log
                .entries
                .iter()
                .any(|entry| !entry.elapsed.is_zero())
        };
        if layout.reads_answers
            && self.has_bare_elapsed
            && layout.elapsed_unit.is_none()
            && takes_time()
        {
            return Err(format!(
                "the name of {} gives no unit; set `elapsed_unit`, such as \"1ms\" or \"1s\"",
                layout.names_of(layout.columns(Role::Elapsed))
            ));
        }
        if is_used && is_a_guess && !self.has_fractional_elapsed && takes_time() {
            return Err(format!(
                "{} holds whole numbers, and its name gives no unit; set `elapsed_unit`, such as \"1ms\" or \"1s\"",
                layout.names_of(layout.columns(Role::Elapsed))
            ));
        }
        Ok(())
    }

    /// A record with no status may be a timeout or another kind of event, and only a known layout says which.
    fn status_warnings(&self, layout: &Layout) -> Vec<String> {
        let name = layout.names_of(layout.columns(Role::Status));
        let mut warnings = Vec::new();
        if self.without_status > 0 && layout.known.is_none() {
            warnings.push(format!(
                "skipped {} with no {name}; if those are attempts that got no answer, give them a status of 0",
                counted(self.without_status, "record")
            ));
        }
        if self.with_empty_status > 0 && layout.known.is_none() {
            warnings.push(format!(
                "read {} with an empty {name} as attempts that got no answer; if those are other events, leave \
                 them out with `where.NAME = \"*\"`",
                counted(self.with_empty_status, "record")
            ));
        }
        warnings
    }
}

fn status(text: &str, layout: &Layout) -> Result<Status, String> {
    let mut code = layout.whole(text);
    if let Some(known) = layout.known {
        if known.no_answer.iter().any(|start| text.starts_with(start)) {
            return Ok(Status::TIMEOUT);
        }
        code = known.statuses.get(text).map(|own| u32::from(*own)).or(code);
    }
    match code {
        // nginx writes 499 when the client left before the answer.
        Some(0 | 499) => Ok(Status::TIMEOUT),
        Some(100..400) => Ok(Status::OK),
        Some(code @ 400..600) => Ok(Status(code as u16)),
        _ => Err(format!("{text:?} is not an HTTP status")),
    }
}

/// An address without its port, or the first of a list of addresses. Any other name stays whole.
fn without_port(client: &str) -> &str {
    let is_address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !client.bytes().any(|byte| byte == b':' || byte == b',') {
        return client;
    }
    let first = client.split(',').next().unwrap_or(client).trim();
    match first.rsplit_once(':') {
        _ if is_address(first) => first,
        Some((host, port)) if port.parse::<u16>().is_ok() && is_address(host) => {
            host.trim_matches(['[', ']'])
        }
        _ => client,
    }
}
