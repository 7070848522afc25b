"""One trial of one row of code."""

import asyncio
import contextvars
import inspect
import traceback
from _thread import get_ident
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from typing import Any

from .. import _native
from ..errors import CodeError, Error
from .client import CALL, Call, Client, Factory
from .loop import Loop, Selector
from .stacks import dead_workers, stack_of_task, tasks_of, where
from .state import WORLDS, Answer, Request, Stop, World

# At the end, cancelled code gets this many turns of the loop to clean up.
LAST_TURNS = 20
# A call that raises one of these has more likely met a bug than given up.
LIKELY_BUGS = (AttributeError, TypeError, NameError, LookupError, ArithmeticError, ImportError, CodeError)


@dataclass
class Outcome:
    # As JSON: when each request was sent and each call ended. Rust plays it again for figures and charts.
    script: str
    calls: int
    # How often each thing happened that the user should know of.
    warnings: Counter[str]


def _describe(error: BaseException) -> tuple[str, str, bool]:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return type(error).__name__, f"{frame.f_code.co_filename}:{line}", isinstance(error, LIKELY_BUGS)


class Simulation:
    def __init__(
        self, trial: _native.CodeTrial, factory: Factory, set_wall_clock: Callable[[int], None]
    ) -> None:
        self._trial = trial
        self._factory = factory
        self._set_wall_clock = set_wall_clock
        self._urls = dict(trial.urls())
        self._makers: dict[int, Callable[[], object]] = {}
        # The tickets of each open call.
        self._calls: dict[int, list[int]] = {}
        self._waiting: dict[int, Callable[[Answer], object]] = {}
        self._outlived: dict[int, Callable[[Answer], object]] = {}
        self._tasks: dict[asyncio.Future[Any], None] = {}
        self._first_error: BaseException | None = None
        self._fatal: Error | None = None
        self._loop = Loop(Selector(self._advance), lambda: self.world.nanoseconds)
        self._loop.set_exception_handler(self._on_stray_error)
        self.world: World = World(self._loop, self)
        # It grows whenever the trial gets anywhere.
        self.progress = 0

    def run(self) -> Outcome:
        outer_loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        WORLDS[get_ident()] = self.world
        try:
            with suppress(Stop):
                self._loop.run_forever()
            outcome = Outcome(
                self._trial.script(), self._trial.calls_started(), Counter(dict(self._trial.warnings()))
            )
            has_sent = self._trial.has_sent()
        finally:
            try:
                self._close()
            finally:
                del WORLDS[get_ident()]
                asyncio._set_running_loop(outer_loop)
                # The native trial may be freed only on this thread, and the code's garbage may outlive that.
                del self._trial
        if self._fatal:
            raise self._fatal
        if self.world.failure:
            raise CodeError(self.world.failure)
        if self._first_error and not has_sent:
            details = "".join(traceback.format_exception(self._first_error)).rstrip()
            raise CodeError(f"every call raised before it sent anything. The first:\n\n{details}")
        return outcome

    # The network, for the stand-ins.

    def provider_at(self, host: str, port: int | None) -> int:
        address = f"{host}:{port}" if port else host
        provider = self._trial.provider_at(address)
        if provider is None:
            self.world.fail(
                f"the code tried to reach {address}. It never reaches a real network: give it `client.url`"
            )
        return provider

    def send(self, request: Request, on_answer: Callable[[Answer], object]) -> int:
        if self.world.is_closing:
            raise Stop
        made = CALL.get(None)
        number = made.number if made else -1
        tickets = self._calls.get(number)
        if tickets is None:
            self.world.fail(
                "a request was sent outside any open call, so it has no cost or outcome. Send from the function "
                "that makes the call, or from a task or thread that it starts and waits for. In place of workers "
                "that take calls from a queue, use a semaphore of that size, or run the script with `retrystorm exec`"
            )
        ticket: int = self._tell(
            self._trial.send,
            number,
            request.provider,
            request.method,
            request.path,
            " ".join(value for _, value in request.headers).encode(),
            request.body,
        )
        self.progress += not tickets
        tickets.append(ticket)
        self._waiting[ticket] = on_answer
        return ticket

    def hang_up(self, ticket: int) -> None:
        self._outlived.pop(ticket, None)
        if self._waiting.pop(ticket, None) and not self.world.is_closing:
            self._tell(self._trial.hang_up, ticket)

    # The trial's course.

    def _tell(self, command: Callable[..., Any], *arguments: object) -> Any:
        try:
            return command(*arguments)
        except Error as error:
            self._fatal = error
            raise Stop from None

    def _advance(self, wait: int | None) -> None:
        world = self.world
        if world.is_closing:
            return
        if world.failure or self._fatal:
            raise Stop
        # What is ready at the last instant still gets its turn.
        if self._trial.is_over() and (wait != 0 or not self._calls):
            raise Stop
        now, answers, starts = self._tell(
            self._trial.advance, None if wait is None else world.nanoseconds + wait
        )
        if now > world.nanoseconds:
            world.nanoseconds = now
            self._set_wall_clock(now)
            # The loop makes each timer last at least a nanosecond, so even code that spins moves the clock by that.
            self.progress += wait != 1
        for ticket, status, headers, body in answers:
            if on_answer := self._waiting.pop(ticket, None):
                on_answer(Answer(status, [*headers, ("date", formatdate(usegmt=True))], body))
        for number, client, key, cost, class_name, is_write in starts:
            self._start(Call(number, dict(cost), class_name, is_write), client, key)
        if wait is None and not answers and not starts and self._calls and not self._waiting:
            world.failure = self._deadlock()

    def _start(self, call: Call, client: int, key: int) -> None:
        self.progress += 1
        self._calls[call.number] = []
        if client not in self._makers:
            self._makers[client] = contextvars.copy_context().run(self._make_client, client, key)
        context = contextvars.copy_context()
        context.run(CALL.set, call)
        self.world.spawn(lambda: self._make_call(self._makers[client], call.number), context)

    def _make_client(self, number: int, key: int) -> Callable[[], object]:
        try:
            maker: object = self._factory(Client(self.world, number, key, self._trial.keys(), self._urls))
        except Exception:  # noqa: BLE001 (whatever it is, the user sees its traceback)
            self.world.failure = f"making a client raised:\n\n{traceback.format_exc().rstrip()}"
            raise Stop from None
        if not callable(maker):
            if inspect.iscoroutine(maker):
                maker.close()
            self.world.fail(
                f"the function must be a plain `def` that returns the function that makes one call, but it gave {maker!r}"
            )
        return maker

    def _make_call(self, maker: Callable[[], object], number: int) -> None:
        try:
            result = maker()
        except (Exception, SystemExit) as error:  # noqa: BLE001 (a call that raises has given up)
            if "from a running event loop" in str(error):
                self.world.fail("a call cannot start an event loop in a trial; return its `async def` itself")
            return self._end(number, error)
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            self.world.fail("the function that makes a call is a generator, so its body never runs")
        if not inspect.iscoroutine(result) and not asyncio.isfuture(result):
            return self._end(number, None)
        task = self._loop.create_task(self._finish_call(result, number))
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)

    async def _finish_call(self, rest: Awaitable[object], number: int) -> None:
        try:
            await rest
        except (Exception, SystemExit, asyncio.CancelledError) as error:  # noqa: BLE001 (as above)
            self._end(number, error)
        except Stop:
            pass
        else:
            self._end(number, None)

    def _end(self, number: int, error: BaseException | None) -> None:
        if self.world.is_closing:
            return
        self.progress += 1
        for ticket in self._calls.pop(number):
            if on_answer := self._waiting.pop(ticket, None):
                self._outlived[ticket] = on_answer
                # A task that has just been cancelled first gets its turn to hang up.
                self._loop.call_later(0, self._cut_off, ticket)
        self._first_error = self._first_error or error
        self._tell(self._trial.end_call, number, None if error is None else _describe(error))

    def _cut_off(self, ticket: int) -> None:
        if (on_answer := self._outlived.pop(ticket, None)) and not self.world.is_closing:
            on_answer(Answer(self._trial.cut_off(ticket), [], b""))

    def _on_stray_error(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if (
            isinstance(error, Exception)
            and not self.world.is_closing
            and "never retrieved" not in context["message"]
        ):
            self._trial.warn(f"had a thread or callback that raised {error!r}")

    def _deadlock(self) -> str:
        frames = [worker.gr_frame for worker in self.world.greenlets if worker.gr_frame]
        stacks = [traceback.extract_stack(frame) for frame in frames[:1]]
        stacks += [stack_of_task(task) for task in self._tasks if isinstance(task, asyncio.Task)]
        place = f"One of the calls waits here:\n\n{where(stacks[0])}" if stacks else ""
        cause = dead_workers(tasks_of(lambda loop: loop is self._loop))
        return f"deadlock: {len(self._calls)} calls wait, but no timer runs and no request is open. {cause or place}"

    def _close(self) -> None:
        """Unwinds all that still runs, so that it gives back what it holds."""
        self.world.is_closing = True
        for _ in range(LAST_TURNS):
            tasks = asyncio.all_tasks(self._loop)
            if not tasks and not self.world.greenlets:
                break
            for worker in list(self.world.greenlets):
                with suppress(Stop):
                    worker.throw(Stop)
                self.world.greenlets.pop(worker, None)
            for task in tasks:
                task.cancel()
            self._loop.call_soon(self._loop.stop)
            with suppress(Stop):
                self._loop.run_forever()
        self._loop.close()
