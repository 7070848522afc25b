"""Locks, threads and thread pools. In a trial a thread is a greenlet, and a wait for a lock lets others run.

Semaphores, conditions, events and queues are written in Python on top of these, so they follow.
"""

import _thread
import _threading_local
import asyncio
import contextvars
import queue
import sys
import sysconfig
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

from greenlet import getcurrent

from .client import CALL
from .patches import Patches, attributes_of
from .state import World, current

# How far from the user's function to look for locks that were made before the trial.
DEEPEST_SEARCH = 6
REAL_RLOCK = threading.RLock
# What `current_thread`, `enumerate` and `active_count` read.
ACTIVE_THREADS: dict[int, threading.Thread] = vars(threading)["_active"]
LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Lock:
    """Outside a trial it is the real lock that it holds."""

    def __init__(self, real: _thread.LockType | None = None) -> None:
        self._real = real or _thread.allocate_lock()
        self._waiters: deque[asyncio.Future[None]] = deque()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._real.acquire(False):
            return True
        world = current()
        if world is None:
            return self._real.acquire(blocking, timeout)
        if not blocking or timeout == 0:
            return False
        turn = world.loop.create_future()
        self._waiters.append(turn)
        try:
            return world.wait(turn, None if timeout < 0 else timeout, "waiting for a lock")
        except BaseException:
            turn.cancel()
            raise

    def release(self) -> None:
        while self._waiters:
            turn = self._waiters.popleft()
            if not turn.done():
                # It stays locked, and is now that waiter's.
                return turn.set_result(None)
        self._real.release()

    def locked(self) -> bool:
        return self._real.locked()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _at_fork_reinit(self) -> None:
        self._real = _thread.allocate_lock()


class RLock:
    """The methods with an underscore are those that `threading.Condition` asks for."""

    _owner: object
    _depth: int

    def __init__(self) -> None:
        self._at_fork_reinit()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if not self._is_owned() and not self._lock.acquire(blocking, timeout):
            return False
        self._owner = getcurrent()
        self._depth += 1
        return True

    def release(self) -> None:
        if not self._is_owned():
            raise RuntimeError("cannot release un-acquired lock")
        self._depth -= 1
        if not self._depth:
            self._release_save()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _is_owned(self) -> bool:
        return self._owner is getcurrent()

    def _release_save(self) -> int:
        depth, self._depth = self._depth, 0
        self._owner = None
        self._lock.release()
        return depth

    def _acquire_restore(self, depth: int) -> None:
        self.acquire()
        self._depth = depth

    def _at_fork_reinit(self) -> None:
        self._lock = Lock()
        self._owner = None
        self._depth = 0


def install(patches: Patches) -> None:
    patches.set(threading, "_allocate_lock", lambda: Lock() if current() else _thread.allocate_lock())
    patches.set(threading, "Lock", Lock)
    patches.set(threading, "RLock", lambda: RLock() if current() else REAL_RLOCK())
    patches.set(queue, "SimpleQueue", vars(queue)["_PySimpleQueue"])
    _install_identities(patches)
    _install_threads(patches)


def adopt_earlier_objects(patches: Patches, roots: Iterable[object]) -> None:
    """For code that was imported before `install`, whose pools and locks are real."""
    _install_pools(patches)
    _replace_earlier_locks(patches, roots)


def _install_identities(patches: Patches) -> None:
    """Each greenlet gets an identifier and thread-local data of its own."""

    def get_ident() -> int:
        world = current()
        # The first greenlet, which has no parent, is the real thread.
        return (
            id(getcurrent()) if world and world.can_block() and getcurrent().parent else _thread.get_ident()
        )

    def current_thread() -> threading.Thread:
        return ACTIVE_THREADS.get(get_ident(), real_thread) if current() else real_current_thread()

    real_thread, real_current_thread = threading.current_thread(), threading.current_thread
    patches.set(threading, "current_thread", current_thread)
    patches.set(threading, "get_ident", get_ident)
    patches.set(_threading_local, "current_thread", getcurrent)
    patches.set(threading, "local", _threading_local.local)


def _context_of_thread() -> contextvars.Context:
    """A new thread starts with no context variables, but it still works for the same call."""
    context = contextvars.Context()
    if call := CALL.get(None):
        context.run(CALL.set, call)
    return context


def _install_threads(patches: Patches) -> None:
    real_start, real_join, real_is_alive = (
        threading.Thread.start,
        threading.Thread.join,
        threading.Thread.is_alive,
    )
    ends: WeakKeyDictionary[threading.Thread, threading.Event] = WeakKeyDictionary()

    def start(thread: threading.Thread) -> None:
        world = current()
        if world is None:
            return real_start(thread)
        end = ends[thread] = threading.Event()

        def run() -> None:
            try:
                thread.run()
            except Exception as error:  # noqa: BLE001 (as a real thread does, it only reports it)
                world.loop.call_exception_handler({"message": "a thread raised", "exception": error})
            except SystemExit:
                pass
            finally:
                ACTIVE_THREADS.pop(ident, None)
            end.set()

        ident = vars(thread)["_ident"] = id(world.spawn(run, _context_of_thread()))
        ACTIVE_THREADS[ident] = thread
        # A thread that the trial's end stops before it has begun never reaches its `finally`.
        patches.callback(ACTIVE_THREADS.pop, ident, None)

    def join(thread: threading.Thread, timeout: float | None = None) -> None:
        if thread in ends:
            ends[thread].wait(timeout)
        else:
            real_join(thread, timeout)

    def is_alive(thread: threading.Thread) -> bool:
        return not ends[thread].is_set() if thread in ends else real_is_alive(thread)

    for method in (start, join, is_alive):
        patches.set(threading.Thread, method.__name__, method)


class Pool:
    """The replacement for one executor's threads, in one trial."""

    def __init__(self, world: World, workers: int) -> None:
        self.world = world
        self.workers = threading.Semaphore(workers)
        self.open: dict[Future[Any], None] = {}

    def submit(self, work: Callable[[], object]) -> "Future[Any]":
        future: Future[Any] = Future()
        self.open[future] = None

        def run() -> None:
            with self.workers:
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work())
                    except Exception as error:  # noqa: BLE001 (it goes to whoever asks for the result)
                        future.set_exception(error)
            del self.open[future]

        self.world.spawn(run, _context_of_thread())
        return future


def _install_pools(patches: Patches) -> None:
    real_submit, real_shutdown = ThreadPoolExecutor.submit, ThreadPoolExecutor.shutdown
    pools: WeakKeyDictionary[ThreadPoolExecutor, Pool] = WeakKeyDictionary()

    def submit(
        executor: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> "Future[Any]":
        world = current()
        if world is None:
            return real_submit(executor, work, *args, **keywords)
        if executor not in pools or pools[executor].world is not world:
            pools[executor] = Pool(world, executor._max_workers)

        def work_in_new_thread() -> object:
            if initializer := getattr(executor, "_initializer", None):
                initializer(*executor._initargs)
            return work(*args, **keywords)

        return pools[executor].submit(work_in_new_thread)

    def shutdown(executor: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
        pool = pools.get(executor)
        for future in list(pool.open) if pool and pool.world is current() else []:
            if not (cancel_futures and future.cancel()) and wait and not future.cancelled():
                future.exception()
        real_shutdown(executor, wait, cancel_futures=cancel_futures)

    patches.set(ThreadPoolExecutor, "submit", submit)
    patches.set(ThreadPoolExecutor, "shutdown", shutdown)


def _replace_earlier_locks(patches: Patches, roots: Iterable[object]) -> None:
    """A real lock would stop the whole trial, and real thread-local data would be shared by all its threads.

    So those that the user's functions can reach get stand-ins.
    """
    rlock_type = type(REAL_RLOCK())
    stand_ins: dict[int, object] = {id(_thread.allocate_lock): Lock, id(REAL_RLOCK): threading.RLock}
    seen: dict[int, object] = {}

    def stand_in_for(value: object) -> object:
        if type(value) is _thread.LockType:
            return stand_ins.setdefault(id(value), Lock(value))
        if type(value) is rlock_type:
            return stand_ins.setdefault(id(value), RLock())
        if type(value) is _thread._local:
            return stand_ins.setdefault(id(value), _threading_local.local())
        return stand_ins.get(id(value))

    def search(holder: object, depth: int) -> None:
        if depth > DEEPEST_SEARCH or id(holder) in seen or _is_the_standard_librarys(holder):
            return
        seen[id(holder)] = holder
        for owner, name, value in _references(holder):
            if (stand_in := stand_in_for(value)) is None:
                search(value, depth + 1)
            elif isinstance(owner, dict):
                patches.set_item(owner, name, stand_in)
            elif owner is not None:
                patches.set(owner, name, stand_in)

    for root in roots:
        search(root, 0)


def _is_the_standard_librarys(holder: object) -> bool:
    """Its objects do not sleep while they hold their locks. Nor is a whole library searched."""
    if isinstance(holder, types.ModuleType | type):
        module = holder if isinstance(holder, types.ModuleType) else sys.modules.get(holder.__module__)
        return (
            str(getattr(module, "__file__", None) or LIBRARY_FOLDERS[0]).startswith(LIBRARY_FOLDERS)
            or module is sys.modules["retrystorm"]
        )
    is_plain = type(holder) in (dict, types.FunctionType, types.MethodType, types.SimpleNamespace)
    return not is_plain and type(holder).__module__.partition(".")[0] in sys.stdlib_module_names


def _references(holder: object) -> list[tuple[Any, Any, object]]:
    """Each value that it refers to, with the owner and the name by which to replace it."""
    if isinstance(holder, dict):
        return [(holder, key, value) for key, value in list(holder.items())]
    if isinstance(holder, types.MethodType):
        return [(None, None, holder.__self__), (None, None, holder.__func__)]
    found: list[tuple[Any, Any, object]] = [(holder, name, value) for name, value in attributes_of(holder)]
    if not isinstance(holder, types.FunctionType):
        return [*found, (None, None, type(holder))]
    for cell in holder.__closure__ or ():
        try:
            found.append((cell, "cell_contents", cell.cell_contents))
        except ValueError:
            continue
    if not holder.__code__.co_filename.startswith(LIBRARY_FOLDERS):
        names = _names_in(holder.__code__)
        found += [
            (holder.__globals__, name, holder.__globals__[name])
            for name in names
            if name in holder.__globals__
        ]
    return found


def _names_in(code: types.CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [*code.co_names, *(name for function in inner for name in _names_in(function))]
