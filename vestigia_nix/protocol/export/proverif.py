"""A model's text in, a ProVerif file out, which asks what `verify` asks under the same options."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from vestigia_nix.errors import Refused
from vestigia_nix.protocol import theory
from vestigia_nix.protocol.export.correspondences import SESSION, Correspondences
from vestigia_nix.protocol.export.processes import NETWORK, Processes, identifier, polynomial_secret, process_name
from vestigia_nix.protocol.export.signature import Signature, typed
from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.model import NEVER, Model
from vestigia_nix.protocol.questions import Question
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import ModelError, Query
from vestigia_nix.protocol.terms import PASSWORD, PRIVATE, PUBLIC
from vestigia_nix.protocol.verify import Analysis, Options

MAX_SHARES = 6  # Each order of each choice of shares is a rule of its own.
_INEXPRESSIBLE = {
    "freshness": "a correspondence cannot ask what a value contains",
    "unlinkability": "its observational equivalence is another property",
}


def export(text: str, options: Options, queries: Collection[int] = ()) -> str:
    """Exports the queries with these numbers, or all. Raises ModelError at what ProVerif cannot express."""
    if options.depth is not None:
        raise Refused("ProVerif cannot express --depth")
    analysis = Analysis(load(parse(text)), options)
    numbered = _selected(analysis.model.queries, queries)
    _require_expressible(analysis.model, numbered)
    analysis = Analysis(replace(analysis.model, queries=tuple(numbered.values())), options._replace(auto_queries=False))
    questions = dict(zip(numbered, analysis.ask(), strict=True))
    return "\n\n".join(_paragraphs(analysis.model, questions, options)) + "\n"


def is_expressible(query: Query) -> bool:
    return query.kind not in _INEXPRESSIBLE


def _selected(queries: tuple[Query, ...], numbers: Collection[int]) -> dict[int, Query]:
    if not queries:
        raise Refused("the model has no queries, so ProVerif would check nothing; --auto-queries makes some")
    for number in numbers:
        if not 1 <= number <= len(queries):
            raise Refused(f"--query {number}: the model's queries are numbered from 1 to {len(queries)}")
    return {number: query for number, query in enumerate(queries, 1) if number in numbers or not numbers}


def _require_expressible(model: Model, queries: dict[int, Query]) -> None:
    for constant in model.constants.values():
        if constant.kind == PASSWORD:
            reason = "its attacker cannot go on to use a password that it has guessed"
            raise ModelError(f"ProVerif cannot express `knows password`: {reason}", constant.name.span)
    for call in model.calls:
        if call.primitive == theory.PARTIAL:
            reason = "a rewrite rule cannot search the commitments for a nonce"
            raise ModelError(f"ProVerif cannot express {call.primitive}: {reason}", call.span)
        pieces = len(call.arguments) if call.primitive == theory.JOIN else 0
        if max((pieces, *(call.sharing or ()))) > MAX_SHARES:
            limit = f"more than {MAX_SHARES} shares: each choice of them needs a rule"
            raise ModelError(f"the export cannot express {call.primitive} with {limit}", call.span)
    for number, query in queries.items():
        if not is_expressible(query):
            others = " ".join(f"--query {other}" for other, each in queries.items() if is_expressible(each))
            remedy = f"; to export the others, pass {others}" if others else ""
            problem = f"ProVerif cannot express `{query.kind}?`, query {number}: {_INEXPRESSIBLE[query.kind]}"
            raise ModelError(problem + remedy, query.span)


def _paragraphs(model: Model, questions: dict[int, Question], options: Options) -> Iterator[str]:
    signature, correspondences = Signature(model), Correspondences()
    asked = [
        f"  (* {number}. {Printer().question(question.query)}{_remark(question)} *)\n"
        f"  {correspondences.add(number, question)}"
        for number, question in questions.items()
    ]
    processes = Processes(model, signature, correspondences.events)
    roles = [processes.definition(role) for role in model.roles]

    yield "(* " + "\n   ".join(_preface(model, options)) + " *)"
    yield "set preciseActions = true. (* A session receives each message once. *)"
    sections = signature.sections() | {
        "Long-term values.": list(_constants(model)),
        "A guarded item reaches the session of the same number through a table.": processes.table_declarations(),
        "What the queries observe.": correspondences.declarations,
    }
    yield from ("\n".join([f"(* {title} *)", *lines]) for title, lines in sections.items() if lines)
    yield f"query {typed('S', 'X', 'Y')}, C: nat;\n" + ";\n".join(asked) + "."
    yield from roles
    calls = " | ".join(f"{process_name(role)}({SESSION})" for role in model.roles)
    session = f"(new {typed(SESSION)}; ({calls}))"
    yield "process\n  " + ("\n  | ".join([session] * options.sessions) if options.sessions else f"!{session}")


def _remark(question: Question) -> str:
    if question.claims:
        return ""
    return f"\n     It holds whatever the attacker does: {question.vacuity or 'every hop is guarded'}."


def _preface(model: Model, options: Options) -> Iterator[str]:
    yield "Exported by vestigia, for ProVerif 2.05. Each RESULT answers one query, in order; true means that it holds."
    yield f"Sessions: {options.sessions or 'any number'}. Replays: {'allowed' if options.allow_replays else 'attacks'}."
    if all(scenario.corrupt_from == NEVER for scenario in model.scenarios):
        yield "Peers: fixed."
    for number, scenario in enumerate(model.scenarios, 1):
        if scenario.text:
            since = "" if scenario.corrupt_from == NEVER else f", dishonest from phase {scenario.corrupt_from}"
            yield f"Scenario {number}{since}: {scenario.text}."


def _constants(model: Model) -> Iterator[str]:
    yield f"free {NETWORK}: channel."
    for name, constant in model.constants.items():
        if constant.kind in (PUBLIC, PRIVATE) and name != "nil":
            yield f"free {typed(identifier(name))}{' [private]' if constant.kind == PRIVATE else ''}."
    yield from (f"free {typed(polynomial_secret(call))} [private]." for call in model.calls if call.sharing)
