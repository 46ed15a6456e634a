"""The accept-list: findings that a person judged harmless, each with the reason."""

import json
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vestigia_nix import files
from vestigia_nix.constant_time.judgement.findings import Key, Located
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import AcceptedFinding, StaleEntry

VERSION = 1
_LIMIT = 1 << 24
_FIELDS = {"kind": str, "object": str, "function": str, "code": str, "count": int, "callers": list, "reason": str}
_PREAMBLE = f"""\
# Findings that were judged harmless. Give each a reason, or delete it; `--accept` refuses an empty one.
version = {VERSION}
"""


class Entry(NamedTuple):
    key: Key
    instructions: int
    callers: Counter[str]
    reason: str


def _entry(fields: Any, label: str, *, needs_reason: bool) -> Entry:
    if not isinstance(fields, dict):
        raise Refused(f"{label} must be a table, begun with [[accept]]")
    for name, value in fields.items():
        if name not in _FIELDS:
            raise Refused(f"{label} has the unknown field `{name}`; the fields are {', '.join(_FIELDS)}")
        if type(value) is not _FIELDS[name] or (
            name == "callers" and not all(isinstance(each, str) for each in fields[name])
        ):
            raise Refused(f"{label}: `{name}` has the wrong type; compare what --write-accept drafts")
    if "kind" not in fields:
        raise Refused(f"{label} needs a `kind`")
    if needs_reason and not fields.get("reason", "").strip():
        raise Refused(
            f"{label} ({fields['kind']} in {fields.get('function', '?')}) needs a `reason` why it is harmless"
        )
    key = Key(fields["kind"], fields.get("object"), fields.get("function"), fields.get("code"))
    return Entry(key, fields.get("count", 1), Counter(fields.get("callers", [])), fields.get("reason", ""))


def read(path: Path, *, needs_reasons: bool = True) -> list[Entry]:
    try:
        document = tomllib.loads(files.read_text(path, limit=_LIMIT))
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}") from None
    version, tables = document.pop("version", VERSION), document.pop("accept", [])
    if version != VERSION:
        raise Refused(f"{path} is an accept-list of version {version!r}, and this vestigia reads version {VERSION}")
    if document or not isinstance(tables, list):
        raise Refused(f"{path} may hold only `version` and [[accept]] tables, not `{next(iter(document), '[accept]')}`")
    return [
        _entry(fields, f"{path}: entry {number}", needs_reason=needs_reasons) for number, fields in enumerate(tables, 1)
    ]


def _by_key(located: Sequence[Located]) -> dict[Key, list[Located]]:
    alike = defaultdict(list)
    for each in located:
        alike[each.key].append(each)
    return alike


def _surplus(key: Key, alike: list[Located], entries: Sequence[Entry]) -> Entry | None:
    """What these findings have beyond their entries: more instructions, or calls from more places."""
    callers: Counter[str] = Counter()
    for each in alike:
        callers |= each.callers
    for entry in entries:
        callers -= entry.callers
    instructions = max(len(alike) - sum(entry.instructions for entry in entries), 0)
    return Entry(key, instructions, callers, "") if instructions or callers else None


def _entries_by_key(entries: Sequence[Entry]) -> dict[Key, list[Entry]]:
    by_key = defaultdict(list)
    for entry in entries:
        by_key[entry.key].append(entry)
    return by_key


def apply(
    entries: Sequence[Entry], located: Sequence[Located]
) -> tuple[list[Located], list[AcceptedFinding], list[StaleEntry]]:
    """The findings that remain, those accepted, and the stale entries.

    Nothing tells a new leak from an old one with the same key, so a surplus brings back all of them.
    """
    found, allowed = _by_key(located), _entries_by_key(entries)
    covered = {key for key, alike in found.items() if not _surplus(key, alike, allowed[key])}
    accepted = [
        AcceptedFinding(**vars(each.finding), reason=allowed[each.key][0].reason)
        for each in located
        if each.key in covered
    ]
    stale = [StaleEntry(**entry.key._asdict(), reason=entry.reason) for entry in entries if entry.key not in found]
    return [each for each in located if each.key not in covered], accepted, stale


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML takes JSON's strings and lists.


def draft(path: Path, located: Sequence[Located]) -> None:
    """Adds what the file lacks, and leaves what is in it as it is."""
    is_there = path.is_file() and path.stat().st_size > 0
    allowed = _entries_by_key(read(path, needs_reasons=False) if is_there else [])
    text = files.read_text(path, limit=_LIMIT).rstrip("\n") + "\n" if is_there else _PREAMBLE
    for key, alike in _by_key(located).items():
        if entry := _surplus(key, alike, allowed[key]):
            fields = key._asdict() | {
                "count": entry.instructions,
                "callers": sorted(entry.callers.elements()),
                "reason": "",
            }
            text += "\n[[accept]]\n" + "".join(
                f"{name} = {_toml(value)}\n" for name, value in fields.items() if value is not None
            )
    files.replace(path, text.encode())
