//! `exec`, and the flags with which `trace` also takes a program.

use std::ffi::OsString;
use std::io::Write;

use clap::Args;

use super::messages::{tell, warn};
use super::output::{Destination, INTERRUPTED, Met, Output};
use super::progress::with_bar;
use super::run::run_study;
use super::selection::{Selection, StudyFlags, key_and_value};
use crate::error::{Error, Result};
use crate::live::{Program, ProgramRow, keep_in_a_log, kill_all_programs, replaced_secrets};
use crate::units::Nanos;
use crate::{Folder, Scenario};

const LOG_NAME: &str = "program.log";
/// Each trial is a process, and repeats the program's real effects.
const USUAL_TRIALS: u64 = 10;

#[derive(Args)]
#[command(
    mut_arg("command", |arg| arg.required(true)),
    mut_arg("clients", |arg| arg.hide(true)),
    mut_arg("policy", |arg| arg.help("Compare the program with these policies: the scenario's own, or presets")),
    mut_arg("calls", |arg| arg.help("How many calls the program has to make. Any that it never sends count as lost [default: as many as it sends]")),
    mut_arg("trials", |arg| arg.help("How many times to run the program [default: 10]")),
    after_help = "Examples:\n  \
        retrystorm exec --limit 60/min -- python job.py\n  \
        retrystorm exec mine.toml --require 'lost == 0' -- node job.mjs\n\n\
        The program gets dummy API keys and no network. Its HTTP requests, to any address, reach the scenario's server. \
        Its other effects, such as writing files, are real and happen once in each trial. \
        Python needs the retrystorm package; Node needs nothing.\n\n\
        Exit status: 0 done, 1 a requirement or the program failed, 2 bad input or a program that cannot be simulated."
)]
pub(super) struct Exec {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    study: StudyFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
#[command(next_help_heading = "Program")]
pub(super) struct ProgramFlags {
    /// A Python or Node program to run on the simulated clock, such as: python job.py
    #[arg(last = true, help_heading = "Arguments")]
    command: Vec<OsString>,
    /// Send the program's requests for this host to a [service.NAME] of the scenario, rather than to its server
    #[arg(long, value_name = "HOST=NAME", value_parser = key_and_value, requires = "command")]
    host: Vec<(String, String)>,
    /// Requests whose host and path contain this text succeed at once and are not counted, such as a webhook or a token fetch
    #[arg(long, value_name = "TEXT", requires = "command")]
    ignore: Vec<String>,
    /// Stop a program that runs this long, in real time, without making progress
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = Nanos::parse, requires = "command")]
    stall_timeout: Nanos,
    /// Run it even where its C libraries and child processes cannot be kept off the network, as on macOS
    #[arg(long, requires = "command")]
    allow_unguarded: bool,
}

impl ProgramFlags {
    /// `None` if no command was given.
    pub fn program(&self) -> Option<Program> {
        if self.command.is_empty() {
            return None;
        }
        let exit = || Folder::abandon_all(|| std::process::exit(INTERRUPTED));
        let _ = ctrlc::set_handler(move || kill_all_programs(exit));
        Some(Program {
            command: self.command.clone(),
            hosts: self.host.clone(),
            stall_timeout: self.stall_timeout.into(),
            ignored: self.ignore.clone(),
            may_run_unguarded: self.allow_unguarded,
        })
    }
}

impl Exec {
    pub fn execute(self) -> Result<Met> {
        let program = self.program.program().expect("the command is required");
        let mut scenario = self.selection.load_with_program(&program)?;
        self.study.apply(&mut scenario, false)?;
        if !self.selection.sets_trials() && scenario.document()?.trials.0 > USUAL_TRIALS {
            scenario.set("trials", &USUAL_TRIALS.to_string())?;
        }
        // All options are checked before the program runs, since it has real effects.
        let planned = scenario.study()?;
        planned.check_choice(&self.output.charts.options().rows)?;
        let names = [self.output.file_names()?, vec![LOG_NAME.into()]].concat();
        let mut destination = self.output.open_for(&names, &scenario.input_files())?;
        let trials = planned.points().iter().map(|point| {
            let (trials, _) = scenario.trials_and_seed(point)?;
            Ok(trials)
        });
        let runs = trials.sum::<Result<u64>>()?;

        let mut row = run_program(&program, &mut scenario, runs, None)?;
        show_output(&mut row, &mut destination)?;
        let results = run_study(&scenario.study()?, &mut destination)?;
        self.output.deliver(&results, destination)
    }
}

/// `runs` is the number of times that the program will start.
pub(super) fn run_program(
    program: &Program,
    scenario: &mut Scenario,
    runs: u64,
    only_trial: Option<u64>,
) -> Result<ProgramRow> {
    tell(&format!(
        "note: running the program {}. Its HTTP requests are simulated, but its other effects, such as writing files, are real",
        if runs == 1 {
            "once".into()
        } else {
            format!("{runs} times")
        }
    ));
    let secrets = Vec::from_iter(replaced_secrets().into_iter().map(|(name, _)| name));
    if !secrets.is_empty() {
        let names = secrets.join(", ");
        tell(&format!("note: it gets dummy values for {names}"));
    }
    let row = with_bar(|runner| program.run(scenario, only_trial, runner))?;
    warn(&Vec::from_iter(row.warnings.iter().cloned()));
    Ok(row)
}

/// Shows the end of the first trial's output, and keeps that of every trial: in `--out`, or else in a temporary file.
fn show_output(row: &mut ProgramRow, destination: &mut Destination) -> Result {
    let failed = |error| Error::io("keep the program's output", &error);
    let has_output = row
        .outputs
        .iter_mut()
        .any(|(_, output)| output.tail().is_ok_and(|(tail, _)| !tail.is_empty()));
    let (heading, first) = &mut row.outputs[0];
    let (heading, (tail, is_whole)) = (heading.clone(), first.tail().map_err(failed)?);
    let mut write_log = |log: &mut dyn Write| {
        for (heading, output) in &mut row.outputs {
            writeln!(log, "== {heading} ==")?;
            output.copy_to(log)?;
        }
        log.flush()
    };
    let place = match destination {
        Destination::Folder(folder) => {
            write_log(&mut folder.create(LOG_NAME)?).map_err(failed)?;
            format!("{LOG_NAME} under --out")
        }
        _ if !has_output => return Ok(()),
        _ => keep_in_a_log(write_log)
            .map_err(failed)?
            .display()
            .to_string(),
    };
    if has_output {
        let part = if is_whole { "The" } else { "The end of the" };
        tell(&format!(
            "{part} program's output in {heading} (every trial's is in {place}):\n{tail}\n"
        ));
    }
    Ok(())
}
