"""Stops, within seconds, the execution of a law whose calls multiply beyond what could ever be inlined."""

import re
from functools import cache
from math import inf

from vestigia_nix.law.front.longjmp import INDIRECT_CALL
from vestigia_nix.law.front.program import Program, Symbol

MOST_INSTRUCTIONS = 5_000_000
# Constants may prune a call graph that looks too large, so it gets this many inlined instructions to come to an end.
_MOST_ON_TRIAL = 40_000
_COPIES_ON_TRIAL = 20  # Besides, so many copies of each function.


class TooLarge(Exception):
    """The law has more instructions than we execute, once its calls are inlined."""


@cache
def most_inlined(program: Program) -> float:
    """How many instructions the distinct chains of calls may add up to."""
    sizes: dict[Symbol, float] = {}
    bodies = {(module, name): module.body(name) for module, name in program.mentions if name in module.definitions}

    pointed_to = [
        callee
        for (module, name), mentioned in program.mentions.items()
        for callee in dict.fromkeys(mentioned)
        if callee in bodies
        and re.search(rf"@{re.escape(callee[1])}(?![-\w.$(])", bodies.get((module, name)) or module.global_texts[name])
    ]

    def size(symbol: Symbol) -> float:
        if symbol not in sizes:
            sizes[symbol] = inf  # For a recursive call.
            body = bodies[symbol]
            total = body.count("\n") + sum(size(callee) for callee in program.mentions[symbol] if callee in bodies)
            if indirect := len(INDIRECT_CALL.findall(body)):
                total += indirect * sum(map(size, pointed_to))
            sizes[symbol] = total
        return sizes[symbol]

    on_trial = _MOST_ON_TRIAL + _COPIES_ON_TRIAL * sum(body.count("\n") for body in bodies.values())
    return on_trial if size((program.law, "main")) > MOST_INSTRUCTIONS else inf
