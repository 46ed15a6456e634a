"""Writes drafts into the accept-list, for a person to give each a reason."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from vestigia_nix import files
from vestigia_nix.constant_time.judgement import accept
from vestigia_nix.constant_time.judgement.causes import grouped_by_cause, merged_by_calls
from vestigia_nix.constant_time.judgement.findings import Located
from vestigia_nix.constant_time.judgement.signatures import Steps
from vestigia_nix.errors import Refused

_MOST_ENTRIES = 6  # In one draft. More reasons than this are not written, but pasted.
_PREAMBLE = f"""\
# Findings that were judged harmless. Give each entry a reason, or delete it; `--accept` refuses an empty one.
# A reason covers the leaks below it, and only by the chains of callers that they list.
version = {accept.VERSION}
"""


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML takes JSON's strings and lists.


def _array(name: str, items: Sequence[object]) -> str:
    if len(items) == 1:
        return f"{name} = {_toml(items)}\n"
    return f"{name} = [\n" + "".join(f"  {_toml(item)},\n" for item in items) + "]\n"


def _lacking(located: Sequence[Located], accepted: accept.AcceptList) -> Iterator[tuple[Located, list[Steps]]]:
    """Each finding with those of its chains that the list has no room for."""
    covered, room = accepted.covers(located), accepted.allowed.copy()
    for each in located:
        lacking = []
        for chain, steps in zip(each.finding.chains, each.steps, strict=True):
            room[chain.fingerprint] -= 1
            if chain.fingerprint not in covered and room[chain.fingerprint] < 0:
                lacking.append(steps)
        if lacking:
            yield each, sorted(lacking)


def _entry(findings: Sequence[tuple[Located, list[Steps]]]) -> str:
    """The instructions of one function mostly have the same chains, which are then written once."""
    leaks = defaultdict(list)
    for each, chains in findings:
        kind, library, function, code = each.key
        leaks[kind, library, function, tuple(chains)].append(code or "")
    text = '\n[[accept]]\nreason = ""\n'
    for (kind, library, function, all_steps), codes in leaks.items():
        names = {"kind": kind, "object": library, "function": function}
        text += "\n[[accept.leak]]\n" + "".join(f"{name} = {_toml(value)}\n" for name, value in names.items() if value)
        text += _array("code", codes) + _array("chains", all_steps)
    return text


def add_drafts(path: Path, located: Sequence[Located], doubtful: Sequence[Located], *, has_taint: bool) -> None:
    """Adds what the file lacks, and leaves its entries and comments as they are. `doubtful` share one entry."""
    is_there = path.is_file() and path.stat().st_size > 0
    accepted = accept.read(path, needs_reasons=False) if is_there else accept.AcceptList()
    text = files.read_text(path, limit=accept.SIZE_LIMIT).rstrip("\n") + "\n" if is_there else _PREAMBLE
    lacking = {id(each): (each, chains) for each, chains in _lacking([*located, *doubtful], accepted)}
    if lacking:
        text = re.sub(r"(?m)^([ \t]*version[ \t]*=[ \t]*)1\b", rf"\g<1>{accept.VERSION}", text, count=1)
    causes = grouped_by_cause([each for each in located if id(each) in lacking], has_taint=has_taint)
    for group in [*merged_by_calls(causes, _MOST_ENTRIES), [each for each in doubtful if id(each) in lacking]]:
        if group:
            text += _entry([lacking[id(each)] for each in group])
    content = text.encode()
    if len(content) > accept.SIZE_LIMIT:
        raise Refused(f"{path} would grow past {accept.SIZE_LIMIT:,} bytes; narrow the audit, or use --baseline")
    files.replace(path, content)
