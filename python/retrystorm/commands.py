"""What the command line does, as functions.

A scenario is a shipped name, a path, a dict, or the text of a file. Left out, it is `herd`, unless `provider` or
`limits` describe an API. Every function that takes one also takes the keywords of `Changes`.
"""

import io
import json
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from . import _native
from .errors import InputError, ScenarioWarning
from .progress import Pace
from .results import Document, Result
from .selection import Changes, Source, select
from .virtual import Factory, Job, run_trials

if TYPE_CHECKING:
    import pandas as pd

# The real seconds for which code may run without letting simulated time pass.
PATIENCE = 10.0
Target = Literal["python", "typescript", "go", "resilience4j", "grpc", "envoy", "istio", "nginx"]


def run(
    scenario: Source = None,
    *,
    code: Mapping[str, Factory] | None = None,
    observed: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    shard: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    patience: float = PATIENCE,
    **changes: Unpack[Changes],
) -> Result:
    """Runs a scenario's trials, and compares its policies.

    Each entry of `code` is a row of your own code: a function that takes a `Client`, and returns the function that
    makes one call. Those rows come after the `policies`, and `policies=[]` leaves only them.
    """
    chosen = select(scenario, changes, code or {})
    of_code = []
    if code:
        plan = chosen.plan(shard)
        jobs = [
            Job(name, point, seed, n) for point, trials, seed in plan for name in code for n in range(trials)
        ]
        with Pace(threads, progress) as pace:
            of_code = run_trials(chosen, code, jobs, pace, patience)
    with Pace(threads, progress) as pace:
        result = Result(chosen.run(pace, shard, observed, list((columns or {}).items())), of_code)
    _warn(result.warnings)
    return result


def diff(
    old: Source,
    new: Source,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    **changes: Unpack[Changes],
) -> Document:
    """Judges a change to a scenario. `changes` apply to both."""
    with Pace(threads, progress) as pace:
        found = select(old, changes).diff(pace, select(new, changes))
    _warn(found.warnings)
    return Document(found)


def trace(
    scenario: Source = None,
    *,
    trial: int = 0,
    call: int | None = None,
    code: Mapping[str, Factory] | None = None,
    patience: float = PATIENCE,
    **changes: Unpack[Changes],
) -> "pd.DataFrame":
    """A line for each attempt and each call's end, in one trial of the first policy, or of one row of `code`."""
    import pandas as pd

    if code:
        changes.setdefault("policies", [])
    chosen = select(scenario, changes, code or {})
    if changes.get("policies") is not None and len(chosen.compared()) > 1:
        raise InputError("a trace follows one policy; give one name, or one row of code")
    if code:
        point, _, seed = chosen.plan(None)[0]
        _warn(run_trials(chosen, code, [Job(next(iter(code)), point, seed, trial)], Pace(1, False), patience))
    text_columns = dict.fromkeys(["caller", "answer", "reason", "hints", "why", "limit", "cost"], str)
    return pd.read_csv(io.BytesIO(chosen.trace(trial, call)), dtype=text_columns)


def explain(scenario: Source = None, **changes: Unpack[Changes]) -> Document:
    """Works out the waits, total backoff and likely problems of a scenario's policies, or of one preset, without a trial."""
    is_policy = isinstance(scenario, str) and scenario in presets("policies") and not Path(scenario).is_file()
    if not is_policy:
        return Document(select(scenario, changes).explain(False))
    has_api = bool(changes.get("provider") or changes.get("limits"))
    return Document(select({}, {**changes, "policies": str(scenario)}).explain(not has_api))


def tune(
    scenario: Source = None,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    candidates: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **changes: Unpack[Changes],
) -> Document:
    """Searches the ranges in `vary` for the best settings that meet the requirements."""
    if minimize and maximize:
        raise InputError("give `minimize` or `maximize`, not both")
    if candidates is not None and not 10 <= candidates <= 20_000:
        raise InputError("`candidates` must be from 10 to 20000")
    chosen = select(scenario, changes, own_sweep=True)
    with Pace(threads, progress) as pace:
        return Document(chosen.tune(pace, minimize or maximize, bool(maximize), candidates, None))


def tipping_points(
    scenario: Source = None,
    *,
    risk: float = 0.5,
    threads: int | None = None,
    progress: bool | None = None,
    **changes: Unpack[Changes],
) -> Document:
    """Finds the highest value of the one key in `vary` at which each policy collapses less often than `risk`."""
    if not 0 < risk < 1:
        raise InputError("`risk` must be between 0 and 1")
    chosen = select(scenario, changes, own_sweep=True)
    with Pace(threads, progress) as pace:
        return Document(chosen.tune(pace, None, False, None, risk))


def advise(
    scenario: Source = None,
    *,
    policy: str | None = None,
    to: Target | None = None,
    server: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **changes: Unpack[Changes],
) -> Document:
    """Finds the smallest change that fixes `policy`, with the code for it.

    With no `policy`, it may change every layer's. With `server`, it changes the server's side instead.
    """
    chosen = select(scenario, changes, subject=policy)
    with Pace(threads, progress) as pace:
        return Document(chosen.advise(pace, policy, to, server))


def export(
    scenario: Source = None,
    *,
    to: Target,
    policy: str | None = None,
    server: bool = False,
    **changes: Unpack[Changes],
) -> str:
    """A policy as code or configuration, or with `server` the server's limits. It warns of what the target cannot express."""
    chosen = select(scenario, changes, subject=policy)
    with Pace(None, False) as pace:
        code, omissions = chosen.export(pace, policy, to, server)
    _warn(omissions)
    return code


def fit(
    log: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    statuses: Iterable[int] = (),
    threads: int | None = None,
) -> Document:
    """Finds the limit, service time and backoff behind a log. `statuses` are those that mean a rejection."""
    with Pace(threads, False) as pace:
        found = _native.fit(pace, log, list((columns or {}).items()), list(statuses))
    _warn(found.warnings)
    return Document(found)


def load(path: str | PathLike[str]) -> Result:
    """A saved `result.json`, or the folder that holds it."""
    path = Path(path)
    trials = path / "trials.csv"
    result = path / "result.json" if path.is_dir() else path
    return Result(_native.Results.load(result, trials.read_bytes() if trials.is_file() else None))


def merge(shards: Iterable[Result | str | PathLike[str]]) -> Result:
    """Joins the shards of a sweep, given as results or as paths."""
    named = []
    for number, shard in enumerate(shards, start=1):
        name, result = (f"result {number}", shard) if isinstance(shard, Result) else (str(shard), load(shard))
        named.append((name, result.to_json()))
    return Result(_native.Results.merge(named))


def presets(kind: Literal["scenarios", "policies", "providers"] = "scenarios") -> dict[str, str]:
    """The text of each that is shipped, by name. A scenario's is a file to start from."""
    if kind not in ("scenarios", "policies", "providers"):
        raise InputError(f"there are no presets of the kind `{kind}`, only scenarios, policies and providers")
    return {name: text for name, _, text in _native.presets(kind)}


def listing(
    topic: Literal["scenarios", "policies", "providers", "metrics", "keys"] = "scenarios",
) -> Document:
    """What `retrystorm list` prints."""
    page = _native.listing(topic)
    if page is None:
        raise InputError(
            f"there is no topic `{topic}`, only scenarios, policies, providers, metrics and keys"
        )
    return Document(page)


def schema() -> dict[str, Any]:
    """The JSON Schema of scenarios."""
    loaded: dict[str, Any] = json.loads(_native.schema())
    return loaded


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, ScenarioWarning, stacklevel=3)
