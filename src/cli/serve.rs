use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use http::header::HeaderName;

use super::messages::{note_first_point, tell, warn};
use super::output::{self, Output};
use super::selection::{Selection, key_and_value};
use super::signals::on_ctrl_c;
use crate::error::{Error, Result};
use crate::live::{self, CostSource, Options, OutcomeCounts, Servable};
use crate::units::Nanos;

const LOG_NAME: &str = "attempts.csv";

#[derive(Args)]
#[command(
    mut_arg("policy", |arg| arg.hide(true)),
    mut_arg("clients", |arg| arg.hide(true)),
    mut_arg("calls", |arg| arg.hide(true)),
    mut_arg("trials", |arg| arg.hide(true)),
    after_help = "The address, the counts and the log go to stderr. With --out, the log is attempts.csv there."
)]
pub(super) struct Serve {
    #[command(flatten)]
    selection: Selection,
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 8429, help_heading = "Server")]
    port: u16,
    /// The address to listen on
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1",
        help_heading = "Server"
    )]
    bind: IpAddr,
    /// Stop after this long, rather than at Ctrl-C or SIGTERM
    #[arg(long = "for", value_name = "DURATION", value_parser = Nanos::parse, help_heading = "Server")]
    duration: Option<Nanos>,
    /// Tell clients apart by this header, rather than by their address. Its value is never logged
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    client_header: Option<HeaderName>,
    /// The header for limits with scope = "key" [default: the server's key_header, or authorization]
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    key_header: Option<HeaderName>,
    /// The header that all attempts of one call share
    #[arg(
        long,
        value_name = "NAME",
        default_value = "idempotency-key",
        help_heading = "Server"
    )]
    call_header: HeaderName,
    /// Where a unit's cost comes from: a header's name, `body` for its bytes, or `body/4` for a quarter of them
    #[arg(long, value_name = "UNIT=SOURCE", value_parser = cost, help_heading = "Server")]
    cost: Vec<(String, CostSource)>,
    #[command(flatten)]
    output: Output,
}

fn cost(text: &str) -> std::result::Result<(String, CostSource), &'static str> {
    let (unit, source) = key_and_value(text)?;
    if live::LOG_COLUMNS.contains(&unit.as_str()) {
        return Err("the log already has a column of this name; call the unit something else");
    }
    let source = match source.trim().split_once('/').unwrap_or((source.trim(), "")) {
        ("body", "") => CostSource::Body(1),
        ("body", divisor) => CostSource::Body(
            divisor
                .parse()
                .ok()
                .filter(|bytes| *bytes > 0)
                .ok_or("expected a whole number after `body/`")?,
        ),
        _ => CostSource::Header(
            source
                .trim()
                .parse()
                .map_err(|_| "expected a header's name, `body` or `body/4`")?,
        ),
    };
    Ok((unit, source))
}

impl Serve {
    pub fn execute(self) -> Result {
        let mut names = self.output.file_names()?;
        names.push(LOG_NAME.into());
        let scenario = self.selection.load()?;
        let stop = on_ctrl_c()?;
        let folder = output::open(self.output.out.as_deref(), &names, &scenario.input_files())?;
        note_first_point(&scenario)?;
        let units = self.cost.iter().map(|(unit, _)| unit.as_str());
        let server = Servable::new(scenario, units.clone())?;
        for unit in units.filter(|unit| !server.limits(unit)) {
            tell(&format!(
                "warning: --cost {unit}: no limit counts this unit, so it is only logged"
            ));
        }
        warn(&server.warnings());
        let address = SocketAddr::new(self.bind, self.port);
        let listener = live::listen(address)
            .map_err(|error| Error::new(format!("cannot listen on {address}: {error}")))?;
        let options = Options {
            client_header: self.client_header.clone(),
            key_header: self.key_header.clone().or(server.key_header()?),
            call_header: self.call_header.clone(),
            costs: self.cost.clone(),
            duration: self.duration,
            log: self.log(),
        };
        tell(&format!(
            "listening on http://{}",
            listener.local_addr().unwrap_or(address)
        ));
        let in_place = self.output.out.is_some() && io::stderr().is_terminal();
        let show = move |counts: &OutcomeCounts| {
            let line = if in_place {
                format!("\r{counts}")
            } else {
                format!("# {counts}\n")
            };
            // The server goes on even if no one reads stderr.
            let _ = io::stderr().write_all(line.as_bytes());
        };
        let served = server.serve(listener, options, &stop, show)?;
        tell("");
        warn(&served.warnings);
        match served.results {
            Some(results) => {
                if let Some(folder) = &folder {
                    folder.adopt(LOG_NAME)?;
                }
                self.output.deliver(&results, folder.into())?;
            }
            None => tell("no attempt arrived, so there is no report"),
        }
        Ok(())
    }

    fn log(&self) -> Box<dyn Write> {
        match &self.output.out {
            None => Box::new(io::stderr()),
            Some(folder) => Box::new(CreatedOnFirstWrite {
                path: folder.join(LOG_NAME),
                file: None,
            }),
        }
    }
}

/// Leaves the log of an earlier server alone until there is something to put in its place.
struct CreatedOnFirstWrite {
    path: PathBuf,
    file: Option<File>,
}

impl Write for CreatedOnFirstWrite {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.file.insert(File::create(&self.path)?).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), File::flush)
    }
}
