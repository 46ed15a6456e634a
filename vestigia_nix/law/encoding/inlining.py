"""Stops, within seconds, the execution of a law whose calls multiply beyond what could ever be inlined."""

from functools import cache
from math import inf

from vestigia_nix.law.front.jumps import INDIRECT_CALL
from vestigia_nix.law.front.program import Program, Symbol

MOST_INSTRUCTIONS = 5_000_000
# Constants may prune a call graph that looks too large, so it gets this many inlined instructions to come to an end.
_MOST_ON_TRIAL = 120_000
_COPIES_ON_TRIAL = 20  # Besides, so many copies of each function.


class TooLarge(Exception):
    """The law has more instructions than we execute, once its calls are inlined."""


@cache
def most_inlined(program: Program) -> float:
    """How many instructions the distinct chains of calls may add up to."""
    sizes: dict[Symbol, float] = {}
    bodies = {(module, name): module.body(name) for module, name in program.mentions if name in module.definitions}

    def size(symbol: Symbol) -> float:
        module, name = symbol
        if symbol not in sizes:
            sizes[symbol] = inf if name in module.definitions else 0  # For a recursive call.
            own = inf if INDIRECT_CALL.search(bodies.get(symbol, "")) else bodies.get(symbol, "").count("\n")
            sizes[symbol] = own + sum(map(size, program.mentions[symbol]))
        return sizes[symbol]

    on_trial = _MOST_ON_TRIAL + _COPIES_ON_TRIAL * sum(body.count("\n") for body in bodies.values())
    return on_trial if size((program.law, "main")) > MOST_INSTRUCTIONS else inf
