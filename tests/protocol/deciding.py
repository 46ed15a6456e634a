"""The engine without the command, for tests that decide many models."""

import re

from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.verify import Analysis, Options


def analysed(text, **options):
    analysis = Analysis(load(parse(text)), Options(**options))
    analysis.run_in_time()
    assert all(outcome.is_final for outcome in analysis.outcomes), text
    assert not any(outcome.unconfirmed for outcome in analysis.outcomes), text
    return analysis


def report_of(text, **options):
    return analysed(text, **options).report("model.vp", text)


def code_of(text, **options):
    return report_of(text, **options).code


def twins(template):
    """The two texts that `{safe|broken}` alternatives stand for."""
    return [re.sub(r"\{(.*?)\|(.*?)\}", rf"\{side}", template) for side in (1, 2)]


def model(body, queries, attacker="active"):
    """` A[...]` is short for a principal's block, and `;` for a line break."""
    blocks, word, scenarios = body.partition("scenarios[")
    body = re.sub(r" ([ABCM]\[)", r" principal \1", blocks) + word + scenarios
    return f"attacker[{attacker}]\n{body}\nqueries[\n{queries}\n]\n".replace(";", "\n")


def broken(template, query):
    return model(twins(template)[1], query)
