"""Compiles loops over readings to machine code or, with `NUMBA_DISABLE_JIT=1`, runs them as plain Python."""

import re
import sys
from collections.abc import Callable
from functools import cache, wraps
from hashlib import blake2b
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

Loop = TypeVar("Loop", bound=Callable[..., Any])

_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_WIDEST: dict[str, Callable[[Any], Any]] = {"i": np.int64, "u": np.int64, "f": np.float64, "b": bool, "V": np.asarray}


def compiled(loop: Loop) -> Loop:
    """Once per installation, and again whenever its file or one that this imports has changed."""
    # numba names its cache after the function, and by itself looks only at the time of the function's own file.
    loop.__qualname__ += f"_{_fingerprint(loop.__module__)}"
    return _jit(loop, cache=True, nogil=True, error_model="numpy")


def inlined(step: Loop) -> Loop:
    """For a tiny step of a compiled loop, where handing over its arrays would cost more than the step."""
    return _jit(step, inline="always")


def _jit(loop: Loop, **options: Any) -> Loop:
    import numba

    return cast(Loop, _interpreted(loop) if vars(numba.config)["DISABLE_JIT"] else numba.njit(**options)(loop))


@cache
def _fingerprint(module: str) -> str:
    """Of all the source from which a loop in this module could take a callee, a constant or a type."""
    reached = [module]
    for each in reached:
        reached += [name for name in _read(each)[1] if name not in reached]
    return blake2b(b"".join(_read(each)[0] for each in reached), digest_size=8).hexdigest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A digest of its source, and the modules of its own package that it imports."""
    source, names = Path(sys.modules[module].__file__ or "").read_text("utf-8"), set()
    for parent, listed in _IMPORT.findall(source):
        parent = resolve_name(parent, sys.modules[module].__package__)
        # What follows `from ... import` may be a module too.
        names |= {parent, *(f"{parent}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", listed))}
    package = module.partition(".")[0] + "."
    return blake2b(source.encode()).digest(), sorted(
        name for name in names if name.startswith(package) and name in sys.modules
    )


def _interpreted(loop: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(loop)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _plain(loop(*map(_with_attributes, arguments)))

    return run


def _plain(result: Any) -> Any:
    """With Python's own numbers, as compiled code returns them."""
    if isinstance(result, tuple):
        return tuple.__new__(type(result), map(_plain, result))
    if isinstance(result, list):
        return list(map(_plain, result))
    return result.item() if isinstance(result, np.number | np.bool_) else result


def _with_attributes(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(_with_attributes, argument))
    if isinstance(argument, np.ndarray | np.void) and argument.dtype.type is np.void:
        return np.asarray(argument).view(_as_record(argument.dtype))[()]
    return argument


@cache
def _as_record(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """As numba has one: fields are attributes, and arithmetic on them is not confined to the width that is stored."""

    def attribute(name: str) -> property:
        widened = _WIDEST[dtype[name].kind]
        return property(lambda record: widened(record[name]), lambda record, value: record.__setitem__(name, value))

    return np.dtype((type("Record", (np.void,), {name: attribute(name) for name in dtype.names or ()}), dtype))
