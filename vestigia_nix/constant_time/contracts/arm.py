"""Arm's data-independent-time instructions, in capstone's spelling."""

import re
from functools import cache

from vestigia_nix.constant_time.contracts.tables import table

# Each has a form that ends in 2, for the upper half of a vector, which Arm describes as the same instruction.
_HALVED = re.compile(r"r?(add|sub)hn|r?shrn|xtn|shll|pmull|[su](aba|abd|add|sub|mla|mls|mul|shl|xt)l|[su](add|sub)w")
# SVE instructions that name no vector or predicate.
_SCALAR_SVE = re.compile(r"add[pv]l|(inc|dec)[bhwd]|cterm(eq|ne)")
# Listed only in some forms or not at all, but harmless when all that they read is constants.
_CONSTANT_LOADS = frozenset({"mov", "fmov", "dup", "index", "msr"})


@cache
def _inside() -> frozenset[str]:
    base = table("arm_dit")
    upper_halves = {f"{name}2" for name in base if _HALVED.fullmatch(name)}
    return base | upper_halves | set(filter(_SCALAR_SVE.fullmatch, table("arm_dit_sve")))


_SCALABLE = re.compile(r"\b[zp]\d|\bz[at]").search
_MATRIX = re.compile(r"\bz[at]").search
_CONSTANTS = re.compile(r"[\w.]+(, #[^,]+|, lsl #\d+)+").fullmatch
_VECTOR_COPY = re.compile(r"z\d+\.d, z\d+\.d|p\d+\.b, p\d+\.b").fullmatch


def is_outside(mnemonic: str, operands: str) -> bool:
    # One mnemonic can name a base instruction and an SVE one, and Arm judges them apart.
    if not _SCALABLE(operands):
        if mnemonic in _inside():
            return False
        if mnemonic == "mrs":
            return operands.endswith("nzcv")
    elif _MATRIX(operands):
        return True
    elif mnemonic in table("arm_dit_sve") or (mnemonic == "mov" and _VECTOR_COPY(operands)):  # An alias of ORR.
        return False
    if mnemonic in _CONSTANT_LOADS:
        return not _CONSTANTS(operands)
    return mnemonic.partition(".")[0] not in table("arm_exempt")
