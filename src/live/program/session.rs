//! One trial from start to end: passing messages between the program and the model, and judging how the program ended.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use nix::libc::SIGSYS;

use super::Program;
use super::messages::Message;
use super::output::ProgramOutput;
use super::process::Process;
use super::trial::{Halt, ProgramTrial};
use crate::error::{Error, ErrorKind, Result};
use crate::metrics::MetricUnit;
use crate::trial::Model;
use crate::units::{Nanos, counted};

/// A shell reports a child's death by a signal as this plus the signal's number.
const SHELL_SIGNAL_BASE: i32 = 128;

/// Runs the program once. If it outlasts the horizon with some of the `expected` calls undone, those count against it.
/// Otherwise that is an error.
pub(super) fn run_trial<'m>(
    program: &'m Program,
    model: &'m Model,
    number: u64,
    expected: Option<u64>,
) -> Result<(ProgramTrial<'m>, ProgramOutput)> {
    let mut trial = ProgramTrial::new(model, number, program)?;
    let (process, log) = Process::start(program, trial.seed_for_the_program())?;
    let mut pipes = BufReader::new(process);
    let outcome = exchange_messages(&mut pipes, &mut trial, program);
    let mut process = pipes.into_inner();
    let problem = match (outcome, process.failure()) {
        (_, Some(failure)) => Some(Error::new(failure)),
        (Ok(()), None) => problem_at_exit(&mut process, &trial),
        (Err(Halt::Horizon), None) if Some(trial.counts().succeeded) < expected => {
            process.interrupt();
            trial.was_stopped = true;
            trial.warn(format!(
                "the program was still running at the horizon of {}, and was stopped there. Its remaining calls count as lost. \
                 It last sent a request or had a call end after {}, and its output shows where it was",
                model.horizon,
                MetricUnit::Seconds.show(trial.last_active().as_secs())
            ));
            None
        }
        (Err(halt), None) => {
            if !matches!(halt, Halt::Other(_)) {
                process.interrupt();
            }
            Some(Error::new(explain(halt, &trial, program, expected)))
        }
    };
    drop(process);
    let failed = |error| Error::io("keep the program's output", &error);
    let output = ProgramOutput::read(log).map_err(failed)?;
    match problem {
        None => Ok((trial, output)),
        Some(error) => {
            let message = format!(
                "trial {number}: {error}{}",
                output.for_an_error().map_err(failed)?
            );
            Err(Error::of_kind(error.kind(), message))
        }
    }
}

/// Returns when the program has exited, or its adapter has given up.
fn exchange_messages(
    pipes: &mut BufReader<Process>,
    trial: &mut ProgramTrial,
    program: &Program,
) -> std::result::Result<(), Halt> {
    let mut progress = trial.progress();
    let mut line = Vec::new();
    loop {
        line.clear();
        let idle = trial.progress().now - progress.now;
        let halt_for = |error: io::Error| match error.kind() {
            io::ErrorKind::TimedOut => Halt::NoProgress(idle),
            _ => Halt::Other(format!("cannot talk to the program: {error}")),
        };
        pipes.read_until(b'\n', &mut line).map_err(halt_for)?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let message: Message =
            serde_json::from_slice(&line).map_err(|error| halt_for(error.into()))?;
        let wakeup = trial.handle(message)?;
        if trial.progress().is_past(progress) {
            progress = trial.progress();
            pipes.get_mut().deadline = Instant::now() + program.stall_timeout;
        }
        if let Some(wakeup) = wakeup {
            let reply = serde_json::to_string(&wakeup).expect("it is plain data") + "\n";
            match pipes.get_mut().write_all(reply.as_bytes()) {
                Err(error) if error.kind() == io::ErrorKind::WriteZero => return Ok(()),
                written => written.map_err(halt_for)?,
            }
        }
    }
}

fn problem_at_exit(process: &mut Process, trial: &ProgramTrial) -> Option<Error> {
    let status = process.status()?;
    let has_adapter = process.has_loaded_an_adapter();
    let message = match (used_the_network(status), has_adapter) {
        (true, true) => {
            "the program tried to use the real network, and was stopped. Only requests through Python's or Node's own \
             sockets can be simulated, not those of a C library (such as grpcio, pycurl, uvloop or a database driver) \
             or of a child process (such as curl)"
        }
        (was_stopped, false) if was_stopped || status.success() => {
            "the command did not start Python or Node with retrystorm's adapter, so nothing could be simulated. \
             The adapter is loaded through PYTHONPATH and NODE_OPTIONS, which `python -I`, `python -E` and `env -i` ignore"
        }
        _ if !status.success() => {
            let message = format!("the program failed ({status}). {}", trial.summary());
            return Some(Error::of_kind(ErrorKind::ProgramFailed, message));
        }
        _ if trial.counts().all == 0 => {
            "the program exited without sending a request. Its output may show why. If it skips work that an earlier run saved in a file, \
             delete that file and use --trials 1"
        }
        _ => return None,
    };
    Some(Error::new(message))
}

fn used_the_network(status: ExitStatus) -> bool {
    status.signal() == Some(SIGSYS) || status.code() == Some(SHELL_SIGNAL_BASE + SIGSYS)
}

fn explain(halt: Halt, trial: &ProgramTrial, program: &Program, expected: Option<u64>) -> String {
    let cause = match halt {
        Halt::Other(message) => return message,
        Halt::Deadlock => {
            "deadlock: the program is waiting, but it has no timer running and no request open"
                .into()
        }
        Halt::NoProgress(idle) if idle >= Nanos::secs(1) => format!(
            "the program sent no request for {} of real time, in which {} of simulated time passed in short steps. \
             It may be stuck while a timer keeps it alive, as in a loop that shows progress. \
             If it only has long to wait, raise --stall-timeout",
            Nanos::from(program.stall_timeout),
            MetricUnit::Seconds.show(idle.as_secs())
        ),
        Halt::NoProgress(_) => format!(
            "the program ran for {} of real time without a new call, and without letting simulated time pass. \
             It may be in a loop that never waits, or be waiting for something real, such as a child process. \
             If it is only slow, raise --stall-timeout",
            Nanos::from(program.stall_timeout)
        ),
        Halt::Horizon => {
            let likely = match trial.open_requests() {
                0 => "It may never exit, or be stuck while a timer keeps it alive".into(),
                open => format!(
                    "It had {} open; with no timeout, a request that the server drops never ends",
                    counted(open, "request")
                ),
            };
            let remedy = match expected {
                Some(_) => "All its calls had succeeded",
                None => {
                    "If it needs more time, raise the `horizon`. To count its remaining calls as lost, give their total with --calls"
                }
            };
            format!(
                "the program was still running at the `horizon`, and was stopped. {likely}. {remedy}"
            )
        }
    };
    format!("{cause}. {}", trial.summary())
}
