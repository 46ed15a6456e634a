"""Which constants stand for a principal's identity. Only their spelling can tell, as in `idA` or `bob_name`."""

import re

from vestigia_nix.protocol.model import SEND, Model
from vestigia_nix.protocol.terms import PRIVATE, PUBLIC

_WORD = "(?:identity|ident|name|uid|id)"
_MARKED = re.compile(f"{_WORD}_?(?P<after>.+)|(?P<before>.+?)_?{_WORD}")


def identities(model: Model, principal: str, *, marked_only: bool = False) -> list[str]:
    """Those that are spelled like the start of this principal's name, with or without a word such as `id`.

    Without that word, a constant such as `server` may be a mere label, so `marked_only` leaves it out.
    """
    # A public constant cannot be an item of a message, so models declare an identity that is sent as private.
    sent = {name for step in model.steps if step.action == SEND for name in step.names}
    found = []
    for name, constant in model.constants.items():
        if constant.creator and (constant.kind == PUBLIC or (constant.kind == PRIVATE and name in sent)):
            marked = _MARKED.fullmatch(name)
            stem = marked["after"] or marked["before"] if marked else name
            if (marked or not marked_only) and _principals_like(model, stem) == [principal]:
                found.append(name)
    return found


def _principals_like(model: Model, stem: str) -> list[str]:
    like = [principal for principal in model.roles if principal.lower().startswith(stem)]
    return [principal for principal in like if principal.lower() == stem] or like
