"""A digest of a function, which changes when the function is edited."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
import types
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from ._data import digest, labelled

GROWING_METHODS = {"append", "extend", "add"}
# What follows a name and a constant in `name[constant] = ...`, or `+= ...`.
ITEM_STORES = {"STORE_SUBSCR", "COPY", "DUP_TOP_TWO"}
CONSTRUCTORS = {"__init__", "__post_init__"}
# Their objects change as they are used, and are no settings.
STATEFUL = {"logging", "threading", "multiprocessing", "queue", "tqdm", "io", "_io", "random", "ipykernel"}
# How far into another package's objects it looks.
MOST_DEPTH = 3


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


class _Writes:
    """What the functions so far write to, such as a count of their calls."""

    def __init__(self) -> None:
        self.variables: set[str] = set()
        self.attributes: set[str] = set()
        self.grown: set[str] = set()
        self.items: dict[str, set[Any]] = defaultdict(set)

    def note(self, code: types.CodeType) -> None:
        steps = list(dis.get_instructions(code))
        for step, second, third in zip(steps, steps[1:], [*steps[2:], steps[-1]]):
            if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
                self.variables.add(step.argval)
            elif step.opname == "STORE_ATTR":
                self.attributes.add(step.argval)
            elif not isinstance(step.argval, str):
                continue
            elif second.opname in ("LOAD_ATTR", "LOAD_METHOD") and second.argval in GROWING_METHODS:
                self.grown.add(step.argval)
            elif second.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and third.opname in ITEM_STORES:
                self.items[step.argval].add(second.argval)

    def unwritten(self, name: str, value: Any) -> Any:
        written = self.items.get(name)
        if name in self.grown and isinstance(value, (list, set)):
            return None
        elif written and isinstance(value, dict):
            return {key: one for key, one in value.items() if key not in written}
        elif written and isinstance(value, (list, np.ndarray)):
            return [one for at, one in enumerate(value) if not {at, at - len(value)} & written]
        return value


class _Walk:
    """Describes a value, and all that it leads to in the user's own code."""

    def __init__(self) -> None:
        self.seen: dict[int, Any] = {}
        self.writes = _Writes()
        self.depth = 0

    def of_named(self, named: Mapping[str, Any], passed_over: set[str]) -> list[Any]:
        kept = sorted(name for name in named if name not in passed_over)
        return [(name, self.of(self.writes.unwritten(name, named[name]))) for name in kept]

    def of_function(self, function: types.FunctionType) -> list[Any]:
        codes, scope = list(_codes(function.__code__)), function.__globals__
        for code in codes if function.__name__ not in CONSTRUCTORS else []:
            self.writes.note(code)
        used = {name: scope[name] for code in codes for name in _globals(code) if name in scope}
        used.update(zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ())))
        attributes = {name for code in codes for name in code.co_names}
        for name, module in list(used.items()):
            if isinstance(module, types.ModuleType) and _is_users(module.__name__):
                used.update({f"{name}.{own}": one for own, one in vars(module).items() if own in attributes})
        bodies = [(code.co_code, code.co_names, self.of(code.co_consts)) for code in codes]
        defaults = self.of([function.__defaults__, function.__kwdefaults__])
        return [bodies, defaults, self.of_named(used, self.writes.variables)]

    def of_class(self, kind: type) -> list[Any]:
        bases = [base for base in reversed(kind.__mro__) if _is_users(base.__module__)]
        members = {name: one for base in bases for name, one in vars(base).items()}
        special = {name for name in members if name.startswith("__")} - CONSTRUCTORS - {"__call__"}
        methods = {name: one for name, one in members.items() if inspect.isroutine(one)}
        # The methods come first, since they show which attributes are written.
        return [self.of_named(methods, special), self.of_named(members, special | self.writes.attributes)]

    def of_object(self, value: Any) -> Any:
        kind = type(value)
        slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
        fields = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
        fields.update(getattr(value, "__dict__", {}))
        if _is_users(kind.__module__):
            return [self.of(kind), self.of_named(fields, self.writes.attributes)]
        elif self.depth == MOST_DEPTH or kind.__module__.split(".")[0] in STATEFUL:
            return kind.__qualname__
        self.depth += 1
        private = {name for name in fields if name.startswith("_") and name != "__wrapped__"}
        described = self.of_named(fields, private | self.writes.attributes)
        self.depth -= 1
        return [kind.__qualname__, getattr(value, "__name__", None), described]

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, (str, bytes, int, float, complex, range, np.generic, PurePath)):
            return value
        elif isinstance(value, np.ndarray):
            return (
                self.of(value.tolist()) if value.dtype.hasobject else (value.shape, digest(value.tobytes()))
            )
        elif id(value) in self.seen:
            return "again"
        elif not isinstance(value, (tuple, frozenset)):
            self.seen[id(value)] = value
        if isinstance(value, (tuple, list, dict, set, frozenset)):
            items = [repr(self.of(item)) for item in (value.items() if isinstance(value, dict) else value)]
            return sorted(items) if isinstance(value, (set, frozenset)) else items
        elif isinstance(value, functools.partial):
            return self.of([value.func, value.args, value.keywords])
        elif isinstance(value, (types.MethodType, staticmethod, classmethod)):
            return self.of([value.__func__, getattr(value, "__self__", None)])
        elif isinstance(value, property):
            return self.of(value.fget)
        elif isinstance(value, types.ModuleType):
            return value.__name__
        elif isinstance(value, types.FunctionType) and _is_users(value.__globals__.get("__name__")):
            return self.of_function(value)
        elif isinstance(value, type):
            return [value.__qualname__, self.of_class(value)]
        elif hasattr(type(value), "__array__"):
            return self.of(labelled(value) or np.asarray(value))
        return self.of_object(value)


def _globals(code: types.CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_users(module: str | None) -> bool:
    """An installed package's code is left out, or an upgrade would cost every simulation."""
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_installed = "-packages" in path or path.startswith(str(PurePath(inspect.__file__).parent))
    return module == "__main__" or not (is_installed or module in sys.builtin_module_names)


def version_of(function: Any) -> str:
    walk = _Walk()
    described = walk.of_function(function) if isinstance(function, types.FunctionType) else walk.of(function)
    return digest(repr(described).encode())
