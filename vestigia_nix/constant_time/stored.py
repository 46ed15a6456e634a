"""Reading back the files that runs leave: each names its format, and carries a checksum of the rest.

A file is one line of JSON, `{"schema", "checksum"}`, then its content.
"""

import zlib
from pathlib import Path

import orjson

from vestigia_nix import files
from vestigia_nix.errors import Refused

_LIMIT = 1 << 31


def store(path: Path, schema: str, content: bytes) -> None:
    files.replace(path, orjson.dumps({"schema": schema, "checksum": zlib.crc32(content)}) + b"\n" + content)


def load(path: Path, schema: str, noun: str) -> bytes:
    with path.open("rb") as stream:
        try:
            label = orjson.loads(stream.readline(200))
            found, checksum = str(label["schema"]), label["checksum"]
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise Refused(f"{path} is not {noun}, or is cut short") from None
        if found != schema:
            raise Refused(f"{path} has the format {found}, but {noun} has {schema} in this version of vestigia")
        if path.stat().st_size > _LIMIT:
            raise Refused(f"{path} is larger than the limit of {_LIMIT:,} bytes")
        content = stream.read()
    if zlib.crc32(content) != checksum:
        raise Refused(f"{path} is truncated or damaged; make it again")
    return content
