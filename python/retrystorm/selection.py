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


NUMBERS = ("clients", "calls", "trials", "seed")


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
    given = {name: value for name, value in changes.items() if value is not None}
    overrides = json.dumps(
        {
            "policies": listed(changes["policies"]) if "policies" in given else None,
            "driven": list(code),
            "defined": subject or None,
            "provider": changes.get("provider") or None,
            "limits": listed(changes.get("limits")),
            "set": [(key, as_flag(value)) for key, value in (changes.get("set") or {}).items()],
            **{name: as_flag(given[name]) for name in NUMBERS if name in given},
            "replaces_sweep": own_sweep,
            "vary": [(key, _as_values(values)) for key, values in (changes.get("vary") or {}).items()],
            "require": listed(changes.get("require")),
        }
    )
    scenario = _native.Scenario.default_for(overrides) if source is None else _open(source)
    scenario.apply(overrides)
    return scenario


def _open(source: str | PathLike[str] | Mapping[str, Any]) -> _native.Scenario:
    if isinstance(source, Mapping):
        return _native.Scenario.from_json(json.dumps(_plain(source), indent=1))
    if isinstance(source, str) and "\n" in source:
        return _native.Scenario.from_toml(source)
    return _native.Scenario.open(source)


def _as_values(values: object) -> str:
    """As they would be typed after `--vary KEY=`."""
    several = _plain(values)
    return ",".join(map(as_flag, several)) if isinstance(several, list) else as_flag(values)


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
