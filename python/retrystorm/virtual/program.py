"""Puts a whole program on a trial's clock and network. `retrystorm exec` has `install` called as Python starts.

The program's main thread is one more greenlet. The model runs in the `retrystorm` process, and
`src/live/program/messages.rs` defines what passes between the two.
"""

import asyncio
import atexit
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from _thread import get_ident
from base64 import b64encode
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import FrameType
from typing import IO, Any, NoReturn
from weakref import WeakKeyDictionary

from greenlet import getcurrent, greenlet

from . import clocks, program_loop, program_sockets, threads, transports
from .clocks import Clocks
from .loop import Loop, Selector
from .patches import Patches
from .stacks import dead_workers, stack_of_task, tasks_of, where
from .state import WORLDS, Answer, Request, World

FOLDER = Path(os.environ.get("RETRYSTORM_TRIAL_FOLDER", ""))
# With no request open, the model hears of only one wait in this many, which shows it that the program is alive.
WAITS_PER_REPORT = 100
# The network guard ends a process with SIGSYS. A shell reports that as 128 plus its number.
STOPPED_BY_THE_GUARD = (-signal.SIGSYS, 128 + signal.SIGSYS)


class ProgramWorld(World):
    def fail(self, message: str) -> NoReturn:
        print(where(traceback.extract_stack()), file=sys.__stderr__)
        (FOLDER / "failure").write_text(message, encoding="utf-8")
        os._exit(1)

    def wait(self, future: "asyncio.Future[Any]", timeout: float | None, what: str) -> bool:
        """asyncio keeps one running loop for the real thread, but here each greenlet may have its own."""
        running = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return super().wait(future, timeout, what)
        finally:
            asyncio._set_running_loop(running)


class Channel:
    """The pipes to the model. A launcher loads the adapter too, so they go to the first process that sends a request."""

    def __init__(self, set_wall_clock: Callable[[int], None]) -> None:
        self._set_wall_clock = set_wall_clock
        self._pipes: tuple[IO[bytes], IO[bytes]] | None = None
        self._unsent: list[bytes] = []
        self._waiting: dict[int, Callable[[Answer], object]] = {}
        self._requests = 0
        self._waits = 0
        loop = Loop(Selector(self._advance), lambda: self.world.nanoseconds)
        self.world: World = ProgramWorld(loop, self, hub=greenlet(self._run_hub))
        self.world.greenlets[getcurrent()] = None

    def provider_at(self, host: str, port: int | None) -> int:
        """The model goes by each request's Host header."""
        return 0

    def send(self, request: Request, on_answer: Callable[[Answer], object]) -> int:
        self._requests += 1
        self._waiting[self._requests] = on_answer
        self._claim_pipes()
        head = {"method": request.method, "path": request.path, "headers": request.headers}
        self.tell(type="send", id=self._requests, body=b64encode(request.body).decode(), **head)
        return self._requests

    def hang_up(self, ticket: int) -> None:
        if self._waiting.pop(ticket, None):
            self.tell(type="hang_up", id=ticket)

    def tell(self, **message: object) -> None:
        """It is sent only if this process turns out to be the program."""
        self._unsent.append(json.dumps({"at": self.world.nanoseconds, **message}).encode() + b"\n")
        if self._pipes:
            # The list is swapped first, since garbage collection may close a socket and so call this again.
            lines, self._unsent = self._unsent, []
            self._pipes[0].write(b"".join(lines))

    def _claim_pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        if self._pipes is None:
            try:
                (FOLDER / "claimed").touch(exist_ok=False)
            except FileExistsError:
                self.world.fail(
                    "a second process of the program sent a request, but only one process can be on the simulated clock"
                )
            self._pipes = (FOLDER / "requests").open("wb", buffering=0), (FOLDER / "answers").open("rb")
        return self._pipes

    def _run_hub(self) -> NoReturn:
        # Not `run_forever`, which would make this the thread's running loop.
        run_once: Callable[[], None] = vars(asyncio.BaseEventLoop)["_run_once"].__get__(self.world.loop)
        while True:
            run_once()

    def _advance(self, wait: int | None) -> None:
        if wait == 0:
            return
        self._waits += 1
        until = None if wait is None else self.world.nanoseconds + wait
        is_reported = self._waiting or (self._pipes and self._waits % WAITS_PER_REPORT == 0)
        wakeup: dict[str, Any] = (
            self._ask(until) if is_reported or until is None else {"now": until, "answers": []}
        )
        self.world.nanoseconds = wakeup["now"]
        self._set_wall_clock(wakeup["now"])
        for part in wakeup["answers"]:
            take = self._waiting.get if part["more"] else self._waiting.pop
            if on_answer := take(part["id"], None):
                headers = [(name, value) for name, value in part["headers"]]
                on_answer(Answer(part["status"], headers, part["body"].encode(), part["more"]))

    def _ask(self, until: int | None) -> dict[str, Any]:
        _, answers = self._claim_pipes()
        self.tell(type="wait", until=until)
        # With nothing to read, retrystorm has gone.
        wakeup: dict[str, Any] = json.loads(answers.readline() or os._exit(1))
        return wakeup


# They are never taken out again.
PATCHES = Patches()


def install() -> None:
    (FOLDER / "loaded").touch()
    clocks.install(PATCHES)
    channel = Channel(PATCHES.enter_context(clocks.of_trial(int(os.environ["RETRYSTORM_TRIAL_SEED"]), 0)))
    world = WORLDS[get_ident()] = channel.world
    transports.install(PATCHES)
    program_sockets.install(PATCHES, world)
    program_loop.install(PATCHES, world)
    threads.install(PATCHES)
    PATCHES.when_imported("multiprocessing.pool", _adapt_thread_pool)
    _watch_child_processes(channel)
    _refuse_what_cannot_be_simulated(world)
    world.loop.set_exception_handler(lambda _, context: traceback.print_exception(context.get("exception")))
    signal.signal(signal.SIGINT, lambda _, frame: _show_where_it_is(world, frame))
    # Exit handlers run in reverse order, so these run last, after a thread pool's.
    vars(threading)["_register_atexit"](_join_threads)
    atexit.register(WORLDS.clear)


def _join_threads() -> None:
    """As Python does for real threads when the main one ends."""
    while others := [
        thread
        for thread in threading.enumerate()
        if not thread.daemon and thread is not threading.main_thread()
    ]:
        others[0].join()


def _adapt_thread_pool(module: Any) -> None:
    """One thread of a `ThreadPool` waits for changes on a real pipe. This gives it a queue in its place."""
    pool = module.ThreadPool
    pool._change_notifier = property(
        lambda self: vars(self).setdefault("changes", queue.SimpleQueue()), lambda *_: None
    )
    pool._get_sentinels = lambda _: []
    module.Pool._wait_for_updates = staticmethod(lambda _, changes, timeout=None: changes.get())


def _watch_child_processes(channel: Channel) -> None:
    real_init, real_wait, real_system = subprocess.Popen.__init__, subprocess.Popen.wait, os.system
    starts: WeakKeyDictionary[subprocess.Popen[Any], float] = WeakKeyDictionary()

    def on_end(arguments: Any, started: float, status: int) -> None:
        # The rest of a command line may hold a secret.
        first = arguments if isinstance(arguments, str | bytes | os.PathLike) else next(iter(arguments))
        name = next((word for word in os.fsdecode(first).split() if "=" not in word), "")
        channel.tell(type="child_ended", command=name, seconds=Clocks.real_monotonic() - started)
        if status in STOPPED_BY_THE_GUARD:
            channel.world.fail(
                f"the program's child process `{name}` tried to use the real network, and was stopped"
            )

    def init(process: "subprocess.Popen[Any]", *arguments: Any, **keywords: Any) -> None:
        starts[process] = Clocks.real_monotonic()
        real_init(process, *arguments, **keywords)

    def wait(process: "subprocess.Popen[Any]", timeout: float | None = None) -> int:
        # With a timeout it polls with `time.sleep`, which must not advance the simulated clock.
        worlds = WORLDS.copy()
        WORLDS.clear()
        try:
            return real_wait(process, timeout)
        finally:
            WORLDS.update(worlds)

    def set_status(process: "subprocess.Popen[Any]", status: int | None) -> None:
        """Every way of waiting for a process, asyncio's too, ends by setting its `returncode`."""
        vars(process)["returncode"] = status
        if status is not None and process in starts:
            on_end(process.args, starts.pop(process), status)

    def system(command: str) -> int:
        started = Clocks.real_monotonic()
        status = real_system(command)
        on_end(command, started, os.waitstatus_to_exitcode(status))
        return status

    PATCHES.set(subprocess.Popen, "__init__", init)
    PATCHES.set(subprocess.Popen, "wait", wait)
    PATCHES.set(subprocess.Popen, "returncode", property(lambda own: vars(own)["returncode"], set_status))
    PATCHES.set(os, "system", system)


def _refuse_what_cannot_be_simulated(world: World) -> None:
    def refusal(message: str) -> Callable[..., NoReturn]:
        return lambda *_: world.fail(message)

    more_processes = refusal(
        "the program starts more Python processes, but only one can be on the simulated clock. Use threads in their place"
    )
    alarm = refusal("the program sets an alarm signal, which uses the real clock and cannot be simulated")
    PATCHES.set(BaseProcess, "start", more_processes)
    PATCHES.set(os, "fork", more_processes)
    PATCHES.set(signal, "alarm", lambda seconds: seconds and alarm())
    PATCHES.set(signal, "setitimer", lambda _, seconds, *__: alarm() if seconds else (0.0, 0.0))


def _show_where_it_is(world: World, frame: FrameType | None) -> NoReturn:
    """retrystorm interrupts a program that is stuck."""
    tasks = tasks_of(lambda _: True)
    if world.can_block():
        places = [("It was running here", traceback.extract_stack(frame))]
    else:
        frames = [each.gr_frame for each in world.greenlets if each.gr_frame]
        waiting = [task for task in tasks if not task.done()]
        places = [("A task waits here", stack_of_task(task)) for task in waiting[:1]]
        places = places or [("A thread waits here", traceback.extract_stack(each)) for each in frames[:2]]
    paragraphs = [f"{heading}:\n{where(stack)}" for heading, stack in places]
    print(*paragraphs, dead_workers(tasks), sep="\n\n", file=sys.__stderr__)
    os._exit(1)
