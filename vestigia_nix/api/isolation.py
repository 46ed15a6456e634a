"""Runs a verb in a fresh interpreter.

The engines fork, set alarms and limits, and remember what files held. None of that may happen in a caller's process.
"""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from vestigia_nix import tools
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.report import codec

FileName = str | os.PathLike[str]
Result = TypeVar("Result")

# The caller's import path may have been set up in its process alone, as a Nix wrapper does.
_START = "import sys; sys.path[:] = sys.argv[2:]; from vestigia_nix.worker import main; main(int(sys.argv[1]))"


def in_own_process(function: Callable[..., Result], module: str, arguments: Mapping[str, object]) -> Result:
    """Calls the namesake of `function` in `module`, with the arguments that `function` was given."""
    hints = get_type_hints(function)
    options = {name: _checked(name, hints[name], value) for name, value in arguments.items()}
    with tempfile.TemporaryFile() as channel:
        pickle.dump((module, function.__name__, options), channel)
        channel.seek(0)
        number = channel.fileno()
        command = [sys.executable, "-IS", "-c", _START, str(number), *(str(Path(each).absolute()) for each in sys.path)]
        with tools.started(command, pass_fds=[number], stdout=None, stderr=None) as child:
            status = child.wait(None)
        channel.seek(0)
        if status or not (answer := channel.read()):
            raise ToolFailure(f"the process of the analysis ended with status {status} and no report")
    result: Result | Exception = pickle.loads(answer)
    if isinstance(result, Exception):
        raise result
    return result


def _checked(name: str, hint: Any, value: object) -> object:
    """The value as the command line would have made it, if it has the type that the signature states."""
    if name == "sources" and isinstance(value, tuple):
        hint = Sequence[hint]
    if get_origin(hint) is Sequence:
        if not isinstance(value, list | tuple):  # A string would be taken letter by letter.
            raise Refused(f"`{name}` must be a list, but it is {value!r}")
        items = [_checked(f"{name}[{index}]", get_args(hint)[0], item) for index, item in enumerate(value)]
        if name == "command":  # Its words are text, which a Path would normalise.
            return [os.fspath(word) for word in value]
        return items
    if os.PathLike[str] in get_args(hint):
        if isinstance(value, str | os.PathLike):
            return Path(value)
        hint = str | None if type(None) in get_args(hint) else str
    if name == "expect" or (hint is float and type(value) in (int, float)):
        return value
    try:
        return codec.decode(hint, value)
    except codec.Mismatch as mismatch:
        raise Refused(f"`{name}`{mismatch}") from None
