//! Long work that leaves Python free, and errors as Python's.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use retrystorm::{ErrorKind, Runner};

/// How often Ctrl-C is looked for, and progress is shown.
const GLANCE: Duration = Duration::from_millis(50);

pyo3::import_exception!(retrystorm.errors, InputError);
pyo3::import_exception!(retrystorm.errors, RunawayError);
pyo3::import_exception!(retrystorm.errors, FileError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, retrystorm::Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let arguments = (error.to_string(), error.key().map(String::from));
            match error.kind() {
                ErrorKind::Runaway => RunawayError::new_err(arguments),
                ErrorKind::Io(_) => FileError::new_err(arguments),
                _ => InputError::new_err(arguments),
            }
        })
    }
}

impl<T> OrRaise<T> for serde_json::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

impl<T> OrRaise<T> for std::io::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        Ok(self?)
    }
}

/// How work is to be run: on how many threads, and the function that hears of the trials done and expected.
#[derive(Default, FromPyObject)]
pub struct Pace {
    threads: Option<usize>,
    on_progress: Option<Py<PyAny>>,
}

impl Pace {
    /// Does `work` on another thread. This one only waits, without the interpreter's lock, and cancels it at Ctrl-C.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Runner) -> Result<T, retrystorm::Error> + Send,
    ) -> PyResult<T> {
        let progress = Arc::new(Mutex::new((0, 0)));
        let latest = progress.clone();
        let runner = Runner::new().with_progress(move |now| {
            *latest.lock().expect("nothing panics here") = (now.done, now.expected)
        });
        let runner = match self.threads {
            Some(threads) => runner.with_threads(threads),
            None => runner,
        };
        let waiter = thread::current();
        let outcome = Mutex::new(None);
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let result = work(&runner);
                *outcome.lock().expect("nothing panics here") = Some(result);
                waiter.unpark();
            });
            loop {
                py.detach(|| thread::park_timeout(GLANCE));
                let has_ended = worker.is_finished();
                if let Some(result) = outcome.lock().expect("nothing panics here").take() {
                    return result.or_raise();
                }
                assert!(!has_ended, "the work has panicked");
                let now = *progress.lock().expect("nothing panics here");
                if let Err(error) = self.glance(py, now) {
                    runner.canceller().cancel();
                    return Err(error);
                }
            }
        })
    }

    fn glance(&self, py: Python, progress: (u64, u64)) -> PyResult<()> {
        py.check_signals()?;
        if let Some(on_progress) = &self.on_progress {
            on_progress.call1(py, progress)?;
        }
        Ok(())
    }
}
