"""A digest of a function, which changes when the function is edited."""

from __future__ import annotations

import dis
import functools
import inspect
import types
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from ._data import columns_of, digest, is_frame

CHANGING_METHODS = {"append", "extend", "add", "update", "insert", "pop", "setdefault", "clear"}
STORES = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"}
ITEM_STORES = {"STORE_SUBSCR", "COPY", "DUP_TOP_TWO"}


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _changed_names(code: types.CodeType) -> set[str]:
    """What it writes to, such as a count of its calls, is no setting of it."""
    names = set()
    for own in _codes(code):
        steps = list(dis.get_instructions(own))
        for step, second, third in zip(steps, steps[1:], [*steps[2:], steps[-1]]):
            is_called = second.opname in ("LOAD_ATTR", "LOAD_METHOD") and second.argval in CHANGING_METHODS
            is_indexed = (
                second.opname.startswith(("LOAD_CONST", "LOAD_SMALL")) and third.opname in ITEM_STORES
            )
            if isinstance(step.argval, str) and (step.opname in STORES or is_called or is_indexed):
                names.add(step.argval)
    return names


class _Walk:
    """Describes a value, and the functions and objects of one module that it leads to."""

    def __init__(self, module: str | None) -> None:
        self.module = module
        self.seen: list[Any] = []
        self.changed: set[str] = set()

    def of_named(self, named: Mapping[str, Any]) -> list[Any]:
        return [(name, self.of(value)) for name, value in sorted(named.items()) if name not in self.changed]

    def of_function(self, function: types.FunctionType) -> list[Any]:
        codes = list(_codes(function.__code__))
        self.changed |= _changed_names(function.__code__)
        used = {
            name: function.__globals__[name]
            for code in codes
            for name in _globals(code)
            if name in function.__globals__
        }
        used.update(zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ())))
        bodies = [(code.co_code, code.co_names, self.of(code.co_consts)) for code in codes]
        return [bodies, self.of(function.__defaults__), self.of(function.__kwdefaults__), self.of_named(used)]

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, (str, bytes, int, float, complex, range, np.generic, PurePath)):
            return value
        elif isinstance(value, np.ndarray):
            return (
                self.of(value.tolist()) if value.dtype.hasobject else (value.shape, digest(value.tobytes()))
            )
        elif isinstance(value, (tuple, list, dict, set, frozenset)):
            items = value.items() if isinstance(value, dict) else value
            return self.of_items(items, isinstance(value, (set, frozenset)))
        elif any(value is other for other in self.seen):
            return "again"
        self.seen.append(value)
        if isinstance(value, functools.partial):
            return self.of([value.func, value.args, value.keywords])
        elif isinstance(value, types.MethodType):
            return self.of([value.__func__, value.__self__])
        elif isinstance(value, types.ModuleType):
            return value.__name__
        elif isinstance(value, types.FunctionType) and (value.__module__ == self.module or _is_users(value)):
            return self.of_function(value)
        elif is_frame(value):
            return self.of(columns_of(value))
        elif hasattr(value, "__wrapped__") and callable(value):
            return self.of(value.__wrapped__)
        kind = value if isinstance(value, type) else type(value)
        if kind.__module__ != self.module:
            return getattr(value, "__qualname__", kind.__qualname__)
        methods = {
            name: one for name, one in vars(kind).items() if inspect.isfunction(one) and name != "__init__"
        }
        return [
            self.of_named(methods),
            None if value is kind else self.of_named(getattr(value, "__dict__", {})),
        ]

    def of_items(self, items: Any, is_unordered: bool) -> list[str]:
        described = [repr(self.of(item)) for item in items]
        return sorted(described) if is_unordered else described


def _globals(code: types.CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_users(function: types.FunctionType) -> bool:
    """An installed package's code is left out, or an upgrade would cost every simulation."""
    path = function.__code__.co_filename
    library = PurePath(inspect.__file__).parent
    return not ("-packages" in path or path.startswith(("<frozen", str(library))))


def version_of(function: Any) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return digest(repr(_Walk(getattr(inner, "__module__", None)).of(function)).encode())
