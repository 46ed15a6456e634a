"""Stops, within seconds, the execution of a law whose calls multiply beyond what could ever be inlined."""

from functools import cache
from math import inf

from vestigia_nix.law.front.program import Program, Symbol

MOST_INSTRUCTIONS = 5_000_000
# Constants may prune a call graph that looks too large, so it gets this many inlined instructions to come to an end.
_MOST_ON_TRIAL = 120_000


class TooLarge(Exception):
    """The law has more instructions than we execute, once its calls are inlined."""


@cache
def most_inlined(program: Program) -> float:
    """How many instructions the distinct chains of calls may add up to."""
    sizes: dict[Symbol, float] = {}

    def size(symbol: Symbol) -> float:
        module, name = symbol
        if symbol not in sizes:
            sizes[symbol] = inf if name in module.definitions else 0  # For a recursive call.
            own = module.body(name).count("\n") if name in module.definitions else 0
            sizes[symbol] = own + sum(map(size, program.mentions[symbol]))
        return sizes[symbol]

    return _MOST_ON_TRIAL if size((program.law, "main")) > MOST_INSTRUCTIONS else inf
