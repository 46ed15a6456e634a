"""A short search, for the questions that come up while dishonest peers are chosen."""

from vestigia_nix.protocol.search.explore import Search
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.state import Move
from vestigia_nix.protocol.search.violations import Violations

_TRIAL_STATES = 2_000


def happens(space: Space, moves: list[Move]) -> bool:
    """Whether a short search finds an execution with one session of each role in which one of the moves is made."""
    search = Search(space, Violations(moves))
    for _ in range(_TRIAL_STATES):
        if search.level != 1:
            return False
        if any(not trace.tentative for trace in search.step()):
            return True
    return False
