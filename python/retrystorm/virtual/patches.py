"""Replacing things in other modules, and putting them back."""

import gc
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

MISSING = object()


class Patches(ExitStack):
    def set(self, owner: object, name: str, value: object) -> None:
        # What a class only inherits is put back by deleting it.
        old = vars(owner).get(name, MISSING) if isinstance(owner, type) else getattr(owner, name)
        setattr(owner, name, value)
        if old is MISSING:
            self.callback(delattr, owner, name)
        else:
            self.callback(setattr, owner, name, old)

    def set_item(self, items: dict[Any, Any], key: object, value: object) -> None:
        self.callback(items.__setitem__, key, items[key])
        items[key] = value

    def when_imported(self, name: str, patch: Callable[[types.ModuleType], object]) -> None:
        """Calls `patch` on a module now, or right after it is imported. So a library that is not used is not loaded."""
        if name in sys.modules:
            patch(sys.modules[name])
            return
        finder = PatchingFinder(name, patch)
        sys.meta_path.insert(0, finder)
        self.callback(sys.meta_path.remove, finder)

    def replace_everywhere(
        self, stand_ins: Mapping[Callable[..., Any], object], spared: Callable[[object], bool]
    ) -> None:
        """Also where code has bound a function early: by `from time import sleep`, as a default, or in an object."""
        by_id = {id(real): stand_in for real, stand_in in stand_ins.items()}
        holders = [
            holder
            for holder in gc.get_referrers(*stand_ins)
            if holder is not stand_ins and not spared(holder)
        ]
        # A class caches its attributes, and a function's defaults are a tuple, so those are set through their owners.
        class_dicts = [holder for holder in holders if type(holder) is dict and "__module__" in holder]
        tuples = [holder for holder in holders if type(holder) is tuple]
        for owner in gc.get_referrers(*class_dicts, *tuples):
            if isinstance(owner, type):
                self._replace_attributes(owner, by_id)
            elif isinstance(owner, types.FunctionType) and any(owner.__defaults__ is own for own in tuples):
                self.set(
                    owner,
                    "__defaults__",
                    tuple(by_id.get(id(value), value) for value in owner.__defaults__ or ()),
                )
        for holder in holders:
            if type(holder) is dict:
                for key in [key for key, value in holder.items() if id(value) in by_id]:
                    self.set_item(holder, key, by_id[id(holder[key])])
            elif isinstance(holder, types.CellType):
                self.set(holder, "cell_contents", by_id[id(holder.cell_contents)])
            elif not isinstance(holder, type | types.FunctionType | types.MethodType):
                self._replace_attributes(holder, by_id)

    def _replace_attributes(self, owner: object, by_id: dict[int, object]) -> None:
        for name, value in list(attributes_of(owner)):
            if id(value) in by_id:
                # An object may be frozen.
                with suppress(AttributeError, TypeError):
                    self.set(owner, name, by_id[id(value)])


class PatchingFinder:
    def __init__(self, name: str, patch: Callable[[types.ModuleType], object]) -> None:
        self._name = name
        self._patch = patch

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == self._name else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: types.ModuleType) -> None:
                execute(module)
                self._patch(module)

            vars(spec.loader)["exec_module"] = execute_and_patch
        return spec


def attributes_of(owner: object) -> Iterator[tuple[str, Any]]:
    """Without running any of its own code."""
    with suppress(AttributeError, TypeError):
        yield from list(object.__getattribute__(owner, "__dict__").items())
