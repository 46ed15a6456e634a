"""Refuses a model that no version of Verifpal reads, because it mixes the language of 1.6 with an older one."""

from collections.abc import Iterator

from vestigia_nix.protocol.syntax.tree import ModelError, Principal, Span, Tree

_OLD, _NEW = "before 1.6", "1.6"
_REPLACEMENTS = {
    "SHAMIR_SPLIT": "write `THRESHOLD_SPLIT[2]`",
    "SHAMIR_JOIN": "write `THRESHOLD_JOIN`",
    "PW_HASH": "write `HASH`",
}


def require_one_dialect(tree: Tree) -> None:
    first: dict[str, tuple[str, Span, str]] = {}
    for dialect, feature, span, remedy in _features(tree):
        first.setdefault(dialect, (feature, span, remedy))
    if len(first) > 1:
        (old, span, remedy), (new, place, _) = first[_OLD], first[_NEW]
        raise ModelError(
            f"this model mixes dialects: {old} is from before Verifpal 1.6, but line {place.line} has {new},"
            f" which came with 1.6; {remedy}",
            span,
        )


def _features(tree: Tree) -> Iterator[tuple[str, str, Span, str]]:
    """What only one dialect has: that dialect, the feature in words, its place, and how to write it in 1.6."""
    for block in tree.blocks:
        for statement in block.statements if isinstance(block, Principal) else ():
            if statement.qualifier == "password":
                yield _OLD, "`knows password`", statement.span, "write `knows private`"
            for call in statement.call.calls() if statement.call else ():
                name = call.primitive
                if call.power:
                    yield _OLD, "`^`", call.span, "write `PUBKEY` or `DH_KEX`"
                elif name in _REPLACEMENTS:
                    yield _OLD, f"`{name}`", call.span, _REPLACEMENTS[name]
                elif name.startswith("THRESHOLD_"):
                    yield _NEW, f"`{name}`", call.span, ""
                elif name.startswith("AEAD_") and len(call.arguments) == 3:
                    yield _OLD, f"`{name}` without a nonce", call.span, "give it a nonce as its second argument"
                elif name.startswith("AEAD_") and len(call.arguments) == 4:
                    yield _NEW, f"`{name}` with a nonce", call.span, ""
    if tree.scenarios_span:
        yield _NEW, "`scenarios`", tree.scenarios_span, ""
