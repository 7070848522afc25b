"""A scenario from a name, a file, text or a dict, with the changes that the command's flags make."""

import json
import numbers
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike, fspath
from typing import Any, TypedDict

from . import _native
from .errors import InputError

Source = str | PathLike[str] | Mapping[str, Any] | None
Names = str | Sequence[str]


class Changes(TypedDict, total=False):
    """The keywords that every function with a scenario takes. Each is the flag of the same name."""

    policies: Names | None
    provider: str | None
    limits: Names | None
    set: Mapping[str, object] | None
    vary: Mapping[str, object] | None
    require: Names | None
    clients: int | None
    calls: int | None
    trials: int | None
    seed: int | None


SHORT_FORMS = {"clients": "workload.clients", "calls": "workload.calls", "trials": "trials", "seed": "seed"}


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def select(
    source: Source,
    changes: Changes,
    code: Iterable[str] = (),
    *,
    own_sweep: bool = False,
    subject: str | None = None,
) -> _native.Scenario:
    """`code` names the rows of real code. With `own_sweep`, `vary` replaces the scenario's sweep.

    `subject` is a policy that overrides may name although it is not compared.
    """
    if unknown := sorted(changes.keys() - Changes.__annotations__.keys()):
        raise TypeError(
            f"unexpected keyword {unknown[0]!r}; a scenario takes {', '.join(Changes.__annotations__)}"
        )
    provider, limits = changes.get("provider"), listed(changes.get("limits"))
    scenario = _open(source, provider, limits)
    _choose_rows(scenario, changes.get("policies"), list(code))
    if subject:
        scenario.define(subject)
    if provider:
        scenario.use_provider(provider)
    if limits:
        scenario.state_limits(limits)
    short_forms = {key: dict(changes).get(name) for name, key in SHORT_FORMS.items()}
    given = {key: value for key, value in short_forms.items() if value is not None}
    for key, value in [*(changes.get("set") or {}).items(), *given.items()]:
        scenario.set(key, as_flag(value))
    varied = changes.get("vary") or {}
    if varied and own_sweep:
        scenario.clear_sweep()
    for key, values in varied.items():
        several = _plain(values)
        scenario.vary(key, ",".join(map(as_flag, several)) if isinstance(several, list) else as_flag(values))
    for condition in listed(changes.get("require")):
        scenario.require(condition)
    return scenario


def _open(source: Source, provider: str | None, limits: list[str]) -> _native.Scenario:
    if isinstance(source, Mapping):
        return _native.Scenario.from_json(json.dumps(_plain(source), indent=1))
    if isinstance(source, str) and "\n" in source:
        return _native.Scenario.from_toml(source)
    if source is None and (provider or limits):
        name = provider or "an API"
        return _native.Scenario.blank(f"{name} at {', '.join(limits)}" if limits else name)
    return _native.Scenario.open("herd" if source is None else source)


def _choose_rows(scenario: _native.Scenario, policies: Names | None, code: list[str]) -> None:
    names = scenario.compared() if policies is None else listed(policies)
    if twice := [name for name in code if name in names and policies is not None]:
        raise InputError(f"`{twice[0]}` names both a policy and a row of code; give the code another name")
    for name in code:
        scenario.add_driven(name)
    if policies is not None or code:
        scenario.compare([name for name in names if name not in code] + code)


def as_flag(value: object) -> str:
    """As it would be typed after `--set KEY=`."""
    plain = _plain(value)
    return plain if isinstance(plain, str) else _toml(plain)


def _plain(value: object) -> Any:
    """With only the types that JSON has. `None` removes a key, as `false` does."""
    match value:
        case None:
            return False
        case str() | bool():
            return value
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value)
        case timedelta():
            return f"{value // timedelta(microseconds=1)}us"
        case PathLike():
            return fspath(value)
        case Mapping():
            return {str(key): _plain(inner) for key, inner in value.items()}
        case Iterable():
            return [_plain(item) for item in value]
    raise InputError(f"{value!r} cannot stand in a scenario, which holds text, numbers, lists and dicts")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
