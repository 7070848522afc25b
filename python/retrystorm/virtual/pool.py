"""Runs the trials of real code: in forked processes on Linux, and otherwise in this one."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from dataclasses import dataclass
from types import FrameType
from unittest import mock

from .. import _native
from ..errors import CodeError, Error
from ..progress import Pace
from . import clocks, sockets, threads, transports
from .client import Factory
from .patches import Patches
from .simulation import Outcome, Simulation
from .state import current

# The stand-ins are in place for the whole process, so only one thread at a time may put them there.
ONE_AT_A_TIME = threading.Lock()
NOT_REPEATED = (
    "ran after a trial that went differently when it was run again, so the figures are not to be trusted. "
    "Make limiters and other state inside your function, not at the top of a module"
)


@dataclass(frozen=True)
class Job:
    """One trial to run. `point` is JSON."""

    name: str
    point: str
    seed: int
    number: int


class Stage(Patches):
    """The stand-ins, in place for any number of trials."""

    def __init__(self, scenario: _native.Scenario, code: Mapping[str, Factory], patience: float) -> None:
        super().__init__()
        self._scenario = scenario
        self._code = code
        self._patience = patience
        self._simulation: Simulation | None = None
        self._progress_seen = -1
        self._is_suspect = False
        # By row: its first trial in this process with that trial's script, until it has been run again.
        self._first: dict[str, tuple[Job, str] | None] = {}

    def set_up(self) -> None:
        transports.install(self)
        sockets.install(self)
        clocks.install(self)
        threads.install(self)
        threads.adopt_earlier_objects(self, self._code.values())
        self.enter_context(mock.patch.dict(os.environ, no_proxy="*", NO_PROXY="*"))
        if sys.platform != "win32":
            self._allow_many_sockets()
            if threading.current_thread() is threading.main_thread():
                self.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, self._watch))
                self.callback(
                    signal.setitimer,
                    signal.ITIMER_REAL,
                    *signal.setitimer(signal.ITIMER_REAL, self._patience / 2, self._patience / 2),
                )

    def run(self, job: Job) -> Outcome:
        """Before a row's second trial it runs the first again, to see whether that has left state behind."""
        first = self._first.get(job.name)
        repeats = first is None or self._run_once(first[0]).script == first[1]
        outcome = self._run_once(job)
        self._first[job.name] = None if job.name in self._first else (job, outcome.script)
        if not repeats:
            outcome.warnings[NOT_REPEATED] = outcome.calls
        return outcome

    def _run_once(self, job: Job) -> Outcome:
        try:
            with clocks.of_trial(job.seed, job.number) as set_wall_clock:
                self._progress_seen = -1
                self._simulation = Simulation(
                    self._scenario.drive(job.name, job.point, job.number),
                    self._code[job.name],
                    set_wall_clock,
                )
                return self._simulation.run()
        except Error as error:
            raise type(error)(f"code `{job.name}`: {error}", error.key) from None

    def _allow_many_sockets(self) -> None:
        import resource

        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
            self.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)

    def _watch(self, _signal: int, _frame: FrameType | None) -> None:
        world = current()
        if world is None or self._simulation is None:
            return
        if self._simulation.progress != self._progress_seen:
            self._progress_seen = self._simulation.progress
            self._is_suspect = False
        elif not self._is_suspect:
            self._is_suspect = True
        else:
            world.fail(
                f"the code ran for {self._patience:g} s of real time without letting simulated time pass. It may loop "
                "without waiting, retry at once against a server with no `latency`, or wait for something real, such as a "
                "lock that was made before the trial. If it is only slow, raise `patience`"
            )


# In a worker process. It is inherited by the fork, since neither closures nor a scenario can be pickled.
_stage: Stage


def _start_worker(stage: Stage) -> None:
    global _stage
    _stage = stage
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stage.set_up()


def _run_in_worker(job: Job) -> Outcome:
    return _stage.run(job)


def _outcomes(stage: Stage, jobs: Sequence[Job], processes: int) -> Generator[Outcome, None, None]:
    if processes == 1:
        with ONE_AT_A_TIME, stage:
            stage.set_up()
            yield from map(stage.run, jobs)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (stage,))
    try:
        yield from pool.map(_run_in_worker, jobs)
    except BrokenProcessPool:
        raise CodeError("a process that ran the code has died; try `threads=1` to see why") from None
    finally:
        # A worker may be in the middle of a long trial.
        for process in list(pool._processes.values()):
            process.kill()
        pool.shutdown(cancel_futures=True)


def run_trials(
    scenario: _native.Scenario, code: Mapping[str, Factory], jobs: Sequence[Job], pace: Pace, patience: float
) -> list[str]:
    """Gives `scenario` the script of each job, and returns warnings about the code."""
    if current():
        raise CodeError("code that runs in a trial cannot start trials of its own")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    processes = min(pace.threads or cores, len(jobs)) if sys.platform == "linux" else 1
    scripts: dict[tuple[str, str], dict[int, str]] = {}
    calls: Counter[str] = Counter()
    warnings: Counter[tuple[str, str]] = Counter()
    with closing(_outcomes(Stage(scenario, code, patience), jobs, max(processes, 1))) as outcomes:
        for done, (outcome, job) in enumerate(zip(outcomes, jobs, strict=True), start=1):
            scripts.setdefault((job.name, job.point), {})[job.number] = outcome.script
            calls[job.name] += outcome.calls
            warnings.update({(job.name, warning): count for warning, count in outcome.warnings.items()})
            pace.on_progress(done, len(jobs))
    for (name, point), by_trial in scripts.items():
        scenario.attach_scripts(
            name, point, [by_trial.get(number, "[]") for number in range(max(by_trial) + 1)]
        )
    return [
        f"code `{name}`: {count} of {calls[name]} calls {warning}"
        for (name, warning), count in warnings.items()
    ]
