"""Reads the accept-list: findings that a person judged harmless, each with the reason."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vestigia_nix import files
from vestigia_nix.constant_time.judgement.findings import Located
from vestigia_nix.constant_time.judgement.known import Known, OldEntry
from vestigia_nix.constant_time.judgement.signatures import Key, fingerprint
from vestigia_nix.errors import Refused
from vestigia_nix.report.binary import StaleEntry
from vestigia_nix.report.model import Notice

VERSION = 3
SIZE_LIMIT = 1 << 24
_MOST_PAIRS = 1 << 21  # Of an instruction and a chain. A small file could otherwise stand for billions.
# A list stands for a list of its one item.
_ENTRY = {"reason": str, "leak": [dict]}
_LEAK = {"kind": str, "object": str, "function": str, "code": [str], "chains": [[str]]}
_OLD_ENTRY = {"kind": str, "object": str, "function": str, "code": str, "count": int, "callers": [str], "reason": str}


@dataclass
class AcceptList(Known):
    reasons: dict[str, str] = field(default_factory=dict)  # By the fingerprint of a chain.
    keys: list[tuple[Key, str]] = field(default_factory=list)  # With their reasons.

    def reason_for(self, located: Located) -> str:
        reasons = [self.reasons.get(name) for name in self.names_of(located)]
        if not all(reasons):
            reasons += [entry.reason for entry in self.old_entries if entry.key == located.first_key]
        return "; ".join(filter(None, dict.fromkeys(reasons)))

    def stale(self, located: Sequence[Located]) -> list[StaleEntry]:
        found, matched = {each.key for each in located}, self.matches_of_old_entries(located)
        unused = [(key, reason) for key, reason in dict.fromkeys(self.keys) if key not in found]
        unused += [(entry.key, entry.reason) for entry in self.old_entries if entry.key not in matched]
        return [StaleEntry(**key._asdict(), reason=reason) for key, reason in unused]

    def warnings(self, unaccepted: Sequence[Located]) -> list[Notice]:
        if {entry.key for entry in self.old_entries}.isdisjoint(each.first_key for each in unaccepted):
            return []
        message = (
            "some entries of the accept-list are of version 1, and cannot tell the findings that they were written for "
            "from others; --write-accept drafts exact ones"
        )
        return [Notice("ambiguous-entry", message)]


def _has_type(value: object, wanted: object) -> bool:
    if isinstance(wanted, list):
        return isinstance(value, list) and all(_has_type(item, wanted[0]) for item in value)
    return type(value) is wanted


def _check_fields(fields: Any, types: dict[str, Any], required: Sequence[str], label: str) -> None:
    for name, value in fields.items():
        if name not in types:
            raise Refused(f"{label} has the unknown field `{name}`; the fields are {', '.join(types)}")
        if not _has_type(value, types[name]):
            raise Refused(f"{label}: `{name}` has the wrong type; compare what --write-accept drafts")
    for name in required:
        if not fields.get(name):
            raise Refused(f"{label} needs {'a ' if types[name] is str else ''}`{name}`")


def _add_entry(accepted: AcceptList, fields: Any, label: str, *, needs_reason: bool) -> None:
    if not isinstance(fields, dict):
        raise Refused(f"{label} must be a table, begun with [[accept]]")
    is_old = "leak" not in fields and bool(fields.keys() - _ENTRY.keys())
    _check_fields(fields, _OLD_ENTRY if is_old else _ENTRY, ["kind"] if is_old else [], label)
    reason, leaks = fields.get("reason", ""), fields.get("leak", [])
    if not is_old and not leaks:
        raise Refused(f"{label} has no [[accept.leak]] below it")
    for number, leak in enumerate(leaks, 1):
        _check_fields(leak, _LEAK, ["kind", "code", "chains"], f"{label}, leak {number}")
    if needs_reason and not reason.strip():
        first = leaks[0] if leaks else fields
        where = first.get("function") or first.get("object", "?")
        raise Refused(f"{label} ({first['kind']} in {where}) needs a `reason` why it is harmless")

    if is_old:
        key = Key(fields["kind"], fields.get("object"), fields.get("function"), fields.get("code"))
        accepted.old_entries.append(OldEntry(key, fields.get("count", 1), Counter(fields.get("callers", [])), reason))
    for leak in leaks:
        if len(accepted.allowed) + len(leak["code"]) * len(leak["chains"]) > _MOST_PAIRS:
            raise Refused(f"{label}: the list has more than {_MOST_PAIRS:,} pairs of an instruction and a chain")
        for code in leak["code"]:
            key = Key(leak["kind"], leak.get("object"), leak.get("function"), code or None)
            accepted.keys.append((key, reason))
            for steps in leak["chains"]:
                chain = fingerprint(*key, tuple(steps))
                accepted.allowed[chain] += 1
                accepted.reasons.setdefault(chain, reason)


def read(path: Path, *, needs_reasons: bool = True) -> AcceptList:
    try:
        document = tomllib.loads(files.read_text(path, limit=SIZE_LIMIT))
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}") from None
    version, tables = document.pop("version", VERSION), document.pop("accept", [])
    if version not in (1, 2, VERSION):
        raise Refused(f"{path} is an accept-list of version {version!r}, and this vestigia reads versions 1 to 3")
    if document or not isinstance(tables, list):
        raise Refused(f"{path} may hold only `version` and [[accept]] tables, not `{next(iter(document), '[accept]')}`")
    accepted = AcceptList(lacks_tail_calls=version == 2)
    for number, fields in enumerate(tables, 1):
        _add_entry(accepted, fields, f"{path}: entry {number}", needs_reason=needs_reasons)
    return accepted
