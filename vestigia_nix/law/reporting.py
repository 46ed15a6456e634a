"""Proofs and failing runs as parts of a report."""

import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import TypedDict

from vestigia_nix.law.encoding import buffers, library
from vestigia_nix.law.encoding.summary import Check, Draw, Loop, Reach, Site, Summary, loops_in, walk
from vestigia_nix.law.front.claims import Claim, claims_of, copied_uses
from vestigia_nix.law.front.debug import Name, Scalar
from vestigia_nix.law.front.program import Program
from vestigia_nix.law.logic import solver
from vestigia_nix.law.logic.evaluate import evaluate
from vestigia_nix.law.logic.term import Term, to_signed, variables
from vestigia_nix.law.proof.notation import Notation, number_text
from vestigia_nix.law.proof.strategy import Proof
from vestigia_nix.law.replay import Confirmation
from vestigia_nix.law.search.run import Input, Jump, Run, UseOfValue
from vestigia_nix.report import model
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.law import (
    Assertion,
    DrawnInput,
    LawCoverage,
    LawFinding,
    LoopInvariant,
    LoopJump,
    ValueUse,
    Variable,
)
from vestigia_nix.report.model import Reason

_MOST_INPUTS = 1000  # The replay file has them all.
_MOST_LISTED = 40
_ELEMENT = re.compile(r"(.*)\[(\d+)(?::\d+)?\]")


class _Place(TypedDict):
    function: str
    file: str | None
    line: int | None


def _site(site: Site) -> _Place:
    return {"function": site.function, "file": site.place.file, "line": site.place.line}


def _value_text(name: Name, value: int, width: int) -> str:
    if name.is_bytes:
        return _hex(value.to_bytes(width // 8))
    return number_text(to_signed(value, width) if name.signed else value)


def _hex(data: bytes) -> str:
    return f"hex:{data.hex()}"


def _is_remarkable(drawn: Input) -> bool:
    """Of the choices that we make up for the machine, only a failure is worth showing."""
    draw = drawn.draw
    if draw.name.text == buffers.ALLOCATION or not draw.size:
        return draw.input.width == 1 and bool(drawn.value)
    return draw.name.text != buffers.MAGNITUDE


def _arrays(drawn: list[Input]) -> Iterator[tuple[str, str, Site]]:
    """Names and values. The bytes of an array that are drawn in order make one value."""
    at = 0
    while at < len(drawn):
        first, data = drawn[at].draw, b""
        element = _ELEMENT.fullmatch(first.name.text)
        while element and at < len(drawn) and _has_bytes(drawn[at].draw, element[1], int(element[2]) + len(data)):
            data += drawn[at].value.to_bytes(drawn[at].draw.size, "little")
            at += 1
        if element and len(data) > 1:
            start = int(element[2])
            yield f"{element[1]}[{start}:{start + len(data)}]" if start else element[1], _hex(data), first.site
        else:
            at += not data
            yield first.name.text, _value_text(first.name, drawn[at - 1].value, first.input.width), first.site


def _has_bytes(draw: Draw, array: str, index: int) -> bool:
    element = _ELEMENT.fullmatch(draw.name.text)
    holds_bytes = draw.input.width == 8 or draw.name.is_bytes
    return holds_bytes and element is not None and (element[1], int(element[2])) == (array, index)


def _inputs(run: Run) -> list[DrawnInput]:
    def shown(drawn: list[Input], jump: int | None = None, times: str | None = None) -> list[DrawnInput]:
        return [
            DrawnInput(name=name, value=value, **_site(site), jump=jump, times=times)
            for name, value, site in _arrays(list(filter(_is_remarkable, drawn)))
        ]

    found, jumps = [], 0
    plain: list[Input] = []
    for step in run.steps:
        if isinstance(step, Jump):
            found += shown(plain) + shown(step.inputs, jump=jumps, times=str(step.rounds))
            plain, jumps = [], jumps + 1
        else:
            plain.append(step)
    return found + shown(plain)


def _lines(file: str | None) -> list[str]:
    path = Path(file or "")
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n") if path.is_file() else []


def finding(run: Run, confirmation: Confirmation) -> LawFinding:
    check = run.failure
    assert check
    (function, (file, line)), *callers = check.stack
    (source, context), inputs = excerpt(_lines(file), line), _inputs(run)
    watched = [(name, term) for name, term in check.watched() if all(v in run.values for v in variables([term]))]
    values = evaluate([term for _, term in watched], run.values)
    identity = f"{check.fault} {function} {' '.join((source or '').split())}"
    return LawFinding(
        kind=str(check.fault),
        message=check.message,
        file=file,
        line=line,
        fingerprint=sha256(identity.encode()).hexdigest()[:16],
        source=source,
        context=context,
        function=function,
        callers=[model.Site(**_site(caller)) for caller in callers],
        inputs=inputs[:_MOST_INPUTS],
        inputs_omitted=max(len(inputs) - _MOST_INPUTS, 0),
        values=[
            Variable(name=name.text, value=_value_text(name, value, term.width))
            for (name, term), value in zip(watched, values, strict=True)
        ],
        jumps=[
            LoopJump(**_site(jump.loop.site), iterations=str(jump.rounds * len(jump.choices))) for jump in run.jumps
        ],
        confirmed=confirmation.by,
        sanitizer=confirmation.sanitizer,
        repeated=_repeated(run) if run.uses else None,
        uses=[_use(run, used) for used in run.uses] or None,
    )


def _use(run: Run, used: UseOfValue) -> ValueUse:
    site, *callers = used.use.stack
    return ValueUse(
        **_site(site),
        callers=[model.Site(**_site(caller)) for caller in callers],
        after_inputs=len(_inputs(replace(run, steps=run.steps[: used.after]))),
    )


def _repeated(run: Run) -> list[str]:
    """Each argument of `vestigia_unique`: a number, an array of bytes as one hex string, or a list of members."""
    found = []
    values = zip(run.uses[0].use.watch.scalars, run.repeated, strict=True)
    for _, scalars in groupby(values, lambda pair: pair[0].member):
        texts = []
        for array, elements in groupby(scalars, lambda pair: _array_of(pair[0])):
            (scalar, value), *others = elements
            if others:
                path, text = array, bytes([value, *(byte for _, byte in others)]).hex()
            else:
                path, text = scalar.path, _value_text(Name("", scalar.signed), value, scalar.bits)
            texts.append(f"{path} = {text}" if path else text)
        found.append(f"{{ {', '.join(texts)} }}" if " = " in texts[0] else texts[0])
    return found


def _array_of(scalar: Scalar) -> str:
    """The path of the array that a byte is in, or else the scalar's own."""
    return scalar.path.rpartition("[")[0] if scalar.bits == 8 and scalar.path.endswith("]") else scalar.path


def coverage(method: str | None) -> LawCoverage:
    return LawCoverage(solver=f"z3 {solver.version()}", method=method)


def proof_coverage(summary: Summary, proof: Proof, reached: list[Reach]) -> LawCoverage:
    invariants = []
    for loop in loops_in(summary.events):
        notation = Notation(_names_at(summary, loop))
        conjuncts = [notation(conjunct) for conjunct in proof.invariants.get(loop, ())]
        invariants.append(LoopInvariant(**_site(loop.site), conjuncts=conjuncts))
    seen = {_claimed_at(reach) for reach in reached}
    sites = dict.fromkeys(_claimed_at(event) for event in walk(summary.events) if isinstance(event, Reach))
    return replace(
        coverage(proof.method),
        k=proof.depth,
        invariants=invariants,
        obligations=len(proof.obligations),
        assertions=[Assertion(**_site(site), reached=site in seen) for site in sites],
        functions=summary.functions,
        assumptions=summary.assumptions,
    )


def _claimed_at(reach: Reach) -> Site:
    return reach.site._replace(place=reach.claim.place) if reach.claim else reach.site


def _names_at(summary: Summary, loop: Loop) -> dict[Term, Name]:
    """A name that the loop changes stands for its present value, so its earlier values are marked."""
    heads = {carried.head for carried in loop.carried}
    changing = {summary.names[head].text for head in heads}
    return {
        term: name if term in heads or name.text not in changing else Name(f"old({name.text})")
        for term, name in summary.names.items()
    }


def proof_notes(proved: LawCoverage) -> list[str]:
    conjuncts = [f"invariant at {loop.where}: {text}" for loop in proved.invariants or () for text in loop.conjuncts]
    return [f"method: {proved.method}, k = {proved.k}", *conjuncts]


def vacuous(program: Program, reached: list[Reach]) -> tuple[Reason, ...]:
    """Why a proof that no run fails is not a pass, if it is not."""
    seen = {reach.claim for reach in reached}
    claims = [] if program.sv_comp else claims_of(program)
    messages = [_unreached(claim) for claim in claims if claim not in seen]
    if program.sv_comp and not reached:
        messages.append("no run fails, but none was found that reaches an assertion, so the law claims nothing")
    elif not program.sv_comp and not messages and not any(claim.suffices for claim in claims):
        file = program.law.place_of("main").file
        messages.append(
            f"no run fails, but {file} has no assertion, so the law claims nothing; add a vestigia_assert()"
        )
    if copies := copied_uses(program):
        messages.append(
            f"a macro puts vestigia_unique at {copies[0]} and at {copies[1]}, and their values are never compared with"
            " each other; call one function from both places, or write vestigia_unique at each if they are independent"
        )
    return tuple(Reason("vacuous", message) for message in dict.fromkeys(messages))


def _unreached(claim: Claim) -> str:
    if claim.test:
        advice = "is the set-up complete, and do the assumptions agree with each other?"
        return f"{claim.place}: no run fails, but none was found that reaches this assertion; {advice}"
    if claim.function:
        return f"{claim.place}: NDEBUG compiles this assertion out, so it claims nothing; write vestigia_assert()"
    return f"{claim.place}: no run reaches this assertion, since its function is never called or its code is dead"


def missing(program: Program, check: Check) -> Reason:
    """Lists all that is missing, so that one round of stubs is enough."""
    others = [name for name in library.missing_functions(program) if f" {name}," not in check.message]
    more = f" and {len(others) - _MOST_LISTED} more" if len(others) > _MOST_LISTED else ""
    listing = f"; other calls may need {', '.join(others[:_MOST_LISTED])}{more}" if others else ""
    return Reason("unsupported", f"{unsupported(check).message}{listing}. Add their source files, or stubs in the law")


def unsupported(check: Check) -> Reason:
    return Reason("unsupported", f"{check.stack[0].place}: a run reaches what is not supported: {check.message}")


def unconfirmed(check: Check) -> Reason:
    return Reason(
        "unconfirmed", f"{check.stack[0].place}: it seems that {check.message}, but the native replay did not show it"
    )
