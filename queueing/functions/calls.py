"""Packs a call into a workload's `env`, which is private, and its result into bytes."""

import base64
import os
import pickle
import sys
import traceback
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from cloudpickle import dumps

from queueing.model.errors import TooLarge

CALL, KEY = "QUEUEING_CALL", "QUEUEING_CALL_KEY"
MAX_CALL_BYTES = 40 << 10
"""Of a compressed call. In base64 it leaves 10 KiB of a workload for the rest."""
MAX_PICKLE_BYTES = 4 << 20
"""Of a call before compression, and of a result. In base64 it leaves over 2 MiB of a log for what is printed later."""
_PROTOCOL = 5
_MAX_TRACEBACK_CHARACTERS = 64_000


class Result(NamedTuple):
    pickled: bytes
    """The value or the exception. It is unpickled apart, so that the traceback arrives even if that fails."""
    traceback: str | None


def pack(function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
    advice = "Pass the path of a file in place of its data."
    pickled = dumps((function, args, kwargs), _PROTOCOL)
    _check_size(pickled, "The function and its arguments take", advice)
    packed = zlib.compress(pickle.dumps((_python(), _own_paths(), pickled), _PROTOCOL))
    if len(packed) > MAX_CALL_BYTES:
        raise TooLarge(
            f"The function and its arguments take {len(packed):,} bytes, pickled and compressed, "
            f"and may take {MAX_CALL_BYTES >> 10} KiB. {advice}"
        )
    return base64.b64encode(packed).decode()


def run(packed: str) -> Result:
    try:
        python, paths, pickled = pickle.loads(zlib.decompress(base64.b64decode(packed)))
        if python != _python():
            raise RuntimeError(f"The call comes from Python {python}, but {sys.executable} is {_python()}.")
        sys.path[:0] = paths
        function, args, kwargs = pickle.loads(pickled)
        value = dumps(function(*args, **kwargs), _PROTOCOL)
        _check_size(value, "The result takes", "Write it to a file, and return the path.")
        return Result(value, None)
    except BaseException as error:
        return _failure(error)


def call_each(function: Callable[..., Any], chunk: Iterable[tuple[Any, ...]]) -> list[Any]:
    return [function(*args) for args in chunk]


def _failure(error: BaseException) -> Result:
    text = "".join(traceback.format_exception(error))[-_MAX_TRACEBACK_CHARACTERS:]
    try:
        pickled = dumps(error, _PROTOCOL)
        _check_size(pickled, "The exception takes", "Keep data out of it.")
    except Exception as problem:
        pickled = dumps(pickle.PicklingError(f"The function's {type(error).__name__} cannot be sent back: {problem}"))
    return Result(pickled, text)


def _check_size(pickled: bytes, subject: str, advice: str) -> None:
    if len(pickled) > MAX_PICKLE_BYTES:
        raise TooLarge(
            f"{subject} {len(pickled):,} bytes, pickled, and may take {MAX_PICKLE_BYTES >> 20} MiB. {advice}"
        )


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def _own_paths() -> list[str]:
    """Returns where the caller's own modules are. The machine's Python finds its libraries itself."""
    libraries = tuple(os.path.join(each, "lib") for each in (sys.prefix, sys.base_prefix))
    return [each for each in map(os.path.abspath, sys.path) if not each.startswith(libraries)]
