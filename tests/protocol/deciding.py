"""The engine without the command, for tests that decide many models."""

from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.verify import Analysis, Options


def analysed(text, **options):
    analysis = Analysis(load(parse(text)), Options(**options))
    for _ in analysis.run():
        pass
    assert not any(outcome.unconfirmed for outcome in analysis.outcomes), text
    return analysis


def report_of(text, **options):
    return analysed(text, **options).report("model.vp", text)


def code_of(text, **options):
    return report_of(text, **options).code


def model(body, queries, attacker="active"):
    """`A[...]` is short for a principal's block, and `;` for a line break."""
    for name in "ABC":
        body = body.replace(f" {name}[", f" principal {name}[")
    return f"attacker[{attacker}]\n{body}\nqueries[\n{queries}\n]\n".replace(";", "\n")
