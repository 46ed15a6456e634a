"""Reading back the files that runs leave: each names its format, and carries a checksum of the rest.

A file is one line of JSON, `{"schema", "checksum"}`, then its content.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vestigia_nix import files, outputs
from vestigia_nix.errors import Refused

_LIMIT = 1 << 31


def json_line(fields: object) -> bytes:
    """By the standard library, which unlike orjson keeps the bytes of an argument or a path that is not UTF-8."""
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


def store(path: Path, schema: str, content: bytes) -> None:
    outputs.write(path, json_line({"schema": schema, "checksum": zlib.crc32(content)}) + content)


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Refuses content that has the right checksum and the wrong shape, as another program might write it."""
    try:
        yield
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise Refused(f"{path} is malformed: {error}") from None


def load(path: Path, schema: str, noun: str, *, earlier: Sequence[str] = ()) -> tuple[str, bytes]:
    """The file's format and its content. `earlier` are the older formats that the caller can read too."""
    files.inputs.add(path)
    with path.open("rb", buffering=0) as stream:  # A buffer would copy the content once more.
        try:
            label = json.loads(stream.readline(200))
            found, checksum = str(label["schema"]), label["checksum"]
        except (ValueError, KeyError, TypeError):
            raise Refused(f"{path} is not {noun}, or is cut short") from None
        if found != schema and found not in earlier:
            raise Refused(f"{path} has the format {found}, but {noun} has {schema} in this version of vestigia")
        if path.stat().st_size > _LIMIT:
            raise Refused(f"{path} is larger than the limit of {_LIMIT:,} bytes")
        content = stream.read()
    if zlib.crc32(content) != checksum:
        raise Refused(f"{path} is truncated or damaged; make it again")
    return found, content
