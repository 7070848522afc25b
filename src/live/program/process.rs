//! One run of a program: starting it, the pipes to its adapter, and ending it.
//!
//! The adapter finds these files in the folder that `RETRYSTORM_TRIAL_FOLDER` names. Pipes have names, rather than
//! being inherited, so that they reach through launchers such as `npm` and `uv`.
//!
//! | file | use |
//! |---|---|
//! | `requests`, `answers` | named pipes, from and to the adapter |
//! | `loaded` | every adapter creates it as it starts |
//! | `claimed` | the first process to send a request creates it; no other may use the pipes |
//! | `failure` | why an adapter gave up |

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use tempfile::TempDir;

use super::network_guard::{SpawnError, spawn_guarded};
use super::{Program, environment};
use crate::error::{Error, Result};

/// How often a silent program is checked on.
const TICK_MILLISECONDS: u8 = 10;
/// The time that an interrupted program gets to show where it was.
const TIME_FOR_A_STACK_TRACE: Duration = Duration::from_secs(2);

/// The process group and the folder of each program that is running.
static RUNNING: Mutex<Vec<(Pid, PathBuf)>> = Mutex::new(Vec::new());

fn running() -> MutexGuard<'static, Vec<(Pid, PathBuf)>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For Ctrl-C, which does not reach a program's own process group. It holds the lock during `exit`, so that no new program can start.
pub(crate) fn kill_all_programs(exit: impl FnOnce()) {
    let running = running();
    for (group, folder) in running.iter() {
        // There is no one left to tell of a failure.
        let _ = killpg(*group, Signal::SIGKILL);
        let _ = fs::remove_dir_all(folder);
    }
    exit();
}

/// Reading gives the adapter's messages, and ends when the program does or its adapter gives up.
/// Reading and writing fail with [`io::ErrorKind::TimedOut`] after `deadline`.
pub(super) struct Process {
    child: Child,
    folder: TempDir,
    requests: File,
    answers: File,
    pub deadline: Instant,
}

impl Process {
    /// Also returns the file that gets its stdout and stderr.
    pub fn start(program: &Program, seed: u32) -> Result<(Self, File)> {
        let failed = |error| Error::io("prepare a temporary folder for the program", &error);
        let folder = TempDir::with_prefix("retrystorm-").map_err(failed)?;
        let requests = named_pipe(&folder.path().join("requests")).map_err(failed)?;
        let answers = named_pipe(&folder.path().join("answers")).map_err(failed)?;
        let log = tempfile::tempfile().map_err(failed)?;
        let mut command = Command::new(&program.command[0]);
        environment::prepare(&mut command, folder.path(), seed).map_err(failed)?;
        command
            .args(&program.command[1..])
            .stdin(Stdio::null())
            .stdout(log.try_clone().map_err(failed)?)
            .stderr(log.try_clone().map_err(failed)?)
            .process_group(0);
        let mut running = running();
        let child = spawn(&mut command, program)?;
        running.push((Pid::from_raw(child.id() as i32), folder.path().into()));
        let process = Self {
            child,
            folder,
            requests,
            answers,
            deadline: Instant::now() + program.stall_timeout,
        };
        Ok((process, log))
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Why an adapter gave up, if one has.
    pub fn failure(&self) -> Option<String> {
        let text = fs::read_to_string(self.folder.path().join("failure")).ok();
        text.filter(|text| !text.is_empty())
    }

    pub fn has_loaded_an_adapter(&self) -> bool {
        self.folder.path().join("loaded").exists()
    }

    /// Makes it write where it is to its output, and exit.
    pub fn interrupt(&mut self) {
        let _ = killpg(self.group(), Signal::SIGINT);
        let deadline = Instant::now() + TIME_FOR_A_STACK_TRACE;
        while self.status().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(TICK_MILLISECONDS.into()));
        }
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Repeats `transfer` until its pipe is ready. Returns 0 if the program is over first.
    fn when_ready(
        &mut self,
        event: PollFlags,
        mut transfer: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut is_over = false;
        loop {
            if Instant::now() > self.deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let pipe = match event {
                PollFlags::POLLIN => &self.requests,
                _ => &self.answers,
            };
            match transfer(pipe) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return done,
            }
            // The pipe was tried once more after the exit, since a program may write just before it exits.
            if is_over {
                return Ok(0);
            }
            if poll(&mut [PollFd::new(pipe.as_fd(), event)], TICK_MILLISECONDS) != Ok(1) {
                is_over = self.status().is_some() || self.failure().is_some();
            }
        }
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::POLLIN, |mut pipe| pipe.read(buffer))
    }
}

impl Write for Process {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::POLLOUT, |mut pipe| pipe.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Process {
    /// Also ends whatever the program started and left running.
    fn drop(&mut self) {
        let _ = killpg(self.group(), Signal::SIGKILL);
        running().retain(|(group, _)| *group != self.group());
        let _ = self.child.wait();
    }
}

/// It is open at both ends, so that neither side has to wait for the other to open it.
fn named_pipe(path: &Path) -> io::Result<File> {
    mkfifo(path, Mode::S_IRWXU)?;
    File::options()
        .read(true)
        .write(true)
        .custom_flags(nix::libc::O_NONBLOCK)
        .open(path)
}

fn spawn(command: &mut Command, program: &Program) -> Result<Child> {
    let started = match spawn_guarded(command) {
        Ok(child) => Ok(child),
        Err(SpawnError::Start(error)) => Err(error),
        Err(SpawnError::NoGuard(_)) if program.may_run_unguarded => command.spawn(),
        Err(SpawnError::NoGuard(why)) => {
            return Err(Error::new(format!(
                "cannot block the program's network on this system: {why}. Requests through Python's or Node's own \
                 sockets would be simulated, but a C library or a child process could reach real servers. \
                 To run it anyway, add --allow-unguarded"
            )));
        }
    };
    started.map_err(Error::file("start", Path::new(&program.command[0])))
}
