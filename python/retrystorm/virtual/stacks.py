"""Where the user's code is, for error messages."""

import asyncio
import gc
import traceback
from collections.abc import Callable
from typing import Any

# Frames up to the last of these only start the user's code.
STARTERS = ("_run", "_make_call")


def where(stack: traceback.StackSummary) -> str:
    """The first and last frames of the user's code and its libraries."""
    starts = [index for index, frame in enumerate(stack) if frame.name in STARTERS]
    frames = [
        frame
        for frame in stack[max(starts, default=-1) + 1 :]
        if "/retrystorm/virtual/" not in frame.filename
    ]
    return "".join(traceback.format_list(frames[:4] + frames[4:][-4:])).rstrip()


def stack_of_task(task: "asyncio.Task[Any]") -> traceback.StackSummary:
    """Down to what it awaits."""
    stack = traceback.StackSummary()
    awaited: Any = task.get_coro()
    while getattr(awaited, "cr_frame", None):
        stack += traceback.extract_stack(awaited.cr_frame, limit=1)
        awaited = awaited.cr_await
    return stack


def tasks_of(is_wanted: Callable[[asyncio.AbstractEventLoop], bool]) -> "list[asyncio.Task[Any]]":
    """Unlike `asyncio.all_tasks`, this also finds those that have ended."""
    found = (each for each in gc.get_objects() if issubclass(type(each), asyncio.Task))
    return [task for task in found if is_wanted(task.get_loop())]


def dead_workers(tasks: "list[asyncio.Task[Any]]") -> str:
    """The usual cause of a deadlock: tasks that raised an exception which nothing has looked at. Empty if there are none."""
    errors = [task.exception() for task in tasks if getattr(task, "_log_traceback", False)]
    if not errors:
        return ""
    details = "".join(traceback.format_exception(errors[0], limit=4, chain=False)).rstrip()
    count = "A task has" if len(errors) == 1 else f"{len(errors)} tasks have"
    return f"{count} died of an exception that nothing caught, which is the likely cause:\n\n{details}"
