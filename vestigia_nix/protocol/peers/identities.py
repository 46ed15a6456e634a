"""Which constants stand for a principal's identity. Only their spelling can tell, as in `idA` or `bob_name`."""

import re
from typing import NamedTuple

from vestigia_nix.protocol.model import SEND, Model
from vestigia_nix.protocol.syntax.tree import names_in
from vestigia_nix.protocol.terms import PRIVATE, PUBLIC
from vestigia_nix.protocol.theory import PRIMITIVES

_WORD = "(?:identity|ident|name|uid|id)"
_FORMS = [re.compile(form) for form in (f"({_WORD}_?)(.+)()", f"()(.+?)(_?{_WORD})", "()(.+)()")]
_LONG_ENOUGH = 3  # Letters of a principal's name that hardly occur in a constant by chance.


class Identity(NamedTuple):
    constant: str
    principal: str
    # It can be nothing else: neither a label such as `server`, nor an abbreviation such as `sid`.
    is_certain: bool


def identities(model: Model) -> list[Identity]:
    """The constants that are spelled like the start of one principal's name, with or without a word such as `id`."""
    sent = {name for step in model.steps if step.action == SEND for name in step.names}
    keys = {
        name.key
        for call in model.calls
        for position in PRIMITIVES[call.primitive].position("key", "private_key", "ikm")
        for name in names_in(call.arguments[position])
    }
    found = []
    for name, constant in model.constants.items():
        if constant.creator and constant.kind in (PUBLIC, PRIVATE):
            prefix, stem, suffix = next(spelling for form in _FORMS if (spelling := form.fullmatch(name))).groups()
            principals = [principal for principal in model.roles if principal.lower().startswith(stem)]
            principals = [principal for principal in principals if principal.lower() == stem] or principals
            # An identity is private if it is to be hidden, or to be sent, which a public constant cannot be.
            may_be_key = constant.kind == PRIVATE and name not in sent and (stem == name or name in keys)
            if len(principals) == 1 and not may_be_key:
                found.append((name, principals[0], stem, f"{prefix}*{suffix}"))
    named_by_form: dict[str, set[str]] = {}
    for _, principal, _, form in found:
        named_by_form.setdefault(form, set()).add(principal)
    return [
        Identity(name, principal, form != "*" and (len(stem) >= _LONG_ENOUGH or len(named_by_form[form]) > 1))
        for name, principal, stem, form in found
    ]
