"""Proofs and failing runs as parts of a report."""

from hashlib import sha256
from pathlib import Path

from vestigia_nix.law.encoding import library
from vestigia_nix.law.encoding.summary import Check, Loop, Reach, Site, Summary, loops_in, walk
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic.evaluate import evaluate
from vestigia_nix.law.logic.term import Term, to_signed, variables
from vestigia_nix.law.proof.notation import Notation, number_text
from vestigia_nix.law.proof.strategy import Proof
from vestigia_nix.law.search.run import Input, Jump, Run
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.model import Finding, Json, Reason

_MOST_INPUTS = 1000  # The replay file has them all.


def _site(site: Site) -> Json:
    return {"function": site.function, "file": site.place.file, "line": site.place.line}


def _named(name: Name, value: int, width: int) -> Json:
    """The value is text, since JSON's readers round numbers above 2^53."""
    return {"name": name.text, "value": number_text(to_signed(value, width) if name.signed else value)}


def _inputs(run: Run) -> list[Json]:
    def shown(drawn: list[Input], **more: object) -> list[Json]:
        unremarkable = (library.MAGNITUDE, library.ALLOCATION)
        kept = [
            i
            for i in drawn
            if i.draw.name.text not in unremarkable or (i.value and i.draw.name.text == library.ALLOCATION)
        ]
        return [_named(draw.name, value, draw.input.width) | _site(draw.site) | more for draw, value in kept]

    found, jumps = [], 0
    for step in run.steps:
        if isinstance(step, Jump):
            found += shown(step.inputs, jump=jumps, times=str(step.rounds))
            jumps += 1
        else:
            found += shown([step])
    return found


def _lines(file: str | None) -> list[str]:
    path = Path(file or "")
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n") if path.is_file() else []


def finding(run: Run, sanitizer: str | None, *, native: bool) -> Finding:
    check = run.failure
    assert check
    (function, (file, line)), *callers = check.stack
    source, inputs = excerpt(_lines(file), line), _inputs(run)
    watched = [(name, term) for name, term in check.watched() if all(v in run.values for v in variables([term]))]
    values = evaluate([term for _, term in watched], run.values)
    identity = f"{check.fault} {function} {' '.join((source['source'] or '').split())}"
    details = {
        "fingerprint": sha256(identity.encode()).hexdigest()[:16],
        **source,
        "function": function,
        "callers": [_site(caller) for caller in callers],
        "inputs": inputs[:_MOST_INPUTS],
        "inputs_omitted": max(len(inputs) - _MOST_INPUTS, 0),
        "values": [_named(name, value, term.width) for (name, term), value in zip(watched, values, strict=True)],
        "jumps": [_site(jump.loop.site) | {"iterations": str(jump.rounds * len(jump.choices))} for jump in run.jumps],
        "confirmed": "native" if native else "solver",
        "sanitizer": sanitizer if native else None,
    }
    return Finding(str(check.fault), check.message, file, line, details)


def proof_coverage(summary: Summary, proof: Proof, reached: list[Reach]) -> Json:
    invariants = []
    for loop in loops_in(summary.events):
        notation = Notation(_names_at(summary, loop))
        invariants.append(
            _site(loop.site) | {"conjuncts": [notation(conjunct) for conjunct in proof.invariants.get(loop, ())]}
        )
    seen = {reach.site for reach in reached}
    sites = dict.fromkeys(event.site for event in walk(summary.events) if isinstance(event, Reach))
    return {
        "method": proof.method,
        "k": proof.depth,
        "invariants": invariants,
        "obligations": len(proof.obligations),
        "assertions": [_site(site) | {"reached": site in seen} for site in sites],
        "functions": summary.functions,
    }


def _names_at(summary: Summary, loop: Loop) -> dict[Term, Name]:
    """A name that the loop changes stands for its present value, so its earlier values are marked."""
    heads = {carried.head for carried in loop.carried}
    changing = {summary.names[head].text for head in heads}
    return {
        term: name if term in heads or name.text not in changing else Name(f"old({name.text})")
        for term, name in summary.names.items()
    }


def proof_notes(coverage: Json) -> list[str]:
    conjuncts = [
        f"invariant at {loop['file']}:{loop['line']}: {text}"
        for loop in coverage["invariants"]
        for text in loop["conjuncts"]
    ]
    return [f"method: {coverage['method']}, k = {coverage['k']}", *conjuncts]


def vacuous(*, asserts: bool) -> Reason:
    if asserts:
        return Reason(
            "vacuous",
            "no run fails, but none was found that reaches an assertion; do the assumptions contradict each other?",
        )
    return Reason("vacuous", "no run fails, but none reaches an assertion, so the law claims nothing")


def unsupported(check: Check) -> Reason:
    return Reason("unsupported", f"{check.stack[0].place}: a run reaches what is not supported: {check.message}")


def unconfirmed(check: Check) -> Reason:
    return Reason(
        "unconfirmed", f"{check.stack[0].place}: it seems that {check.message}, but the native replay did not show it"
    )
