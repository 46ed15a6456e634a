"""Where a model's passwords occur, as far as that rules guesses out before any search."""

from vestigia_nix.protocol.search.sources import Sources
from vestigia_nix.protocol.terms import HAS_PASSWORD, PASSWORD, Term
from vestigia_nix.protocol.theory import primitive_of

# A goal and no value: `SUPPOSED(t)` stands for being able to derive t if the attacker's guesses are right.
SUPPOSED = "SUPPOSED"


def exposed_passwords(sources: Sources) -> set[Term]:
    """The passwords that are published anywhere other than inside a password hash that the attacker cannot open."""
    model = sources.strands.model
    queue, seen = [each.output.term for each in sources.published(1)], set()
    while queue:
        term = queue.pop()
        if term.content & HAS_PASSWORD and term not in seen:
            seen.add(term)
            is_slow = model.trusts_password_hashes and primitive_of(term.head).resists_guessing
            if not is_slow or any(sources.deconstructions(term)):
                queue += term.args
    return {term for term in seen if term.head == PASSWORD}
