"""What the first run hands to the others. It holds no secret, but for what its arguments give away."""

import json
from pathlib import Path
from typing import NamedTuple

from vestigia_nix.constant_time import stored

SCHEMA = "vestigia/publics-v2"
_FIRST_SCHEMA = "vestigia/publics-v1"  # The values alone.


class Publics(NamedTuple):
    values: bytes  # At each public mark: a size of eight bytes, then that many bytes.
    arguments: list[str] | None = None
    tables_digest: str | None = None
    read_marks: tuple[int, ...] = ()  # The keys of those that the first run read, which others need not show again.

    def save(self, path: Path) -> None:
        line = stored.json_line([self.arguments, self.tables_digest, self.read_marks])
        stored.store(path, SCHEMA, line + self.values)

    @classmethod
    def load(cls, path: Path) -> "Publics":
        schema, content = stored.load(path, SCHEMA, "a file of public values", earlier=[_FIRST_SCHEMA])
        if schema == _FIRST_SCHEMA:
            return cls(content)
        line, _, values = content.partition(b"\n")
        with stored.parsing(path):
            arguments, tables_digest, read_marks = json.loads(line)
            return cls(values, list(map(str, arguments)), tables_digest, tuple(map(int, read_marks)))
