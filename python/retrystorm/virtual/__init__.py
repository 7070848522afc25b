"""Real code on a trial's clock.

One asyncio loop runs everything, and moves the clock whenever it has nothing to do. Blocking code runs in greenlets,
which switch back to the loop in place of waiting. Rust plays the workload and the server, and keeps a script of what
the code did. Figures, charts and traces then come from playing that script, like those of any row.

| file | job |
|---|---|
| `pool` | shares the trials among processes |
| `simulation` | one trial: starts calls, and passes requests and answers |
| `program`, `program_loop`, `program_sockets` | the adapter of `retrystorm exec`, for a whole program |
| `client` | what the user's code is handed |
| `loop`, `state` | the event loop; which trial is running, and how to wait in it |
| `clocks`, `threads`, `sockets`, `transports` | replacements for parts of the standard library and of httpx |
| `stacks` | where the user's code is, for error messages |
| `patches` | puts those in place, and takes them out again |
"""

from .client import Factory
from .pool import Job, run_trials

__all__ = ["Factory", "Job", "run_trials"]
