"""Intel's list of instructions with data operand independent timing, in capstone's spelling."""

from functools import cache

from vestigia_nix.constant_time.contracts.tables import table

_CONDITIONS = {"a": "nbe", "ae": "nb", "e": "z", "ne": "nz", "g": "nle", "ge": "nl"}
# Capstone's spelling, and Intel's.
SPELLINGS = {
    "movabs": "mov",
    "sal": "shl",
    **{stem + ours: stem + theirs for stem in ("cmov", "set") for ours, theirs in _CONDITIONS.items()},
    **{f"rep {stem}{size}": f"rep_{stem}{size}" for stem in ("movs", "stos") for size in "bwd"},
    # Capstone folds the predicate of an AVX-512 comparison into its name. With `eq`, a signed one has a row already.
    **{f"vpcmp{test}{size}": f"vpcmp{size}" for test in ("lt", "le", "neq", "nlt", "nle") for size in "bwq"},
    **{f"vpcmp{test}u{size}": f"vpcmpu{size}" for test in ("eq", "lt", "le", "neq", "nlt", "nle") for size in "bwdq"},
}
# With one register as both sources, these clear it or do nothing. `xchg rbx, rbx` ends every valgrind client request.
_IDIOMS = frozenset({"xchg", "xorpd", "vxorpd", "vxorps"})


@cache
def _inside() -> frozenset[str]:
    listed = table("intel_doitm")
    return listed | {ours for ours, theirs in SPELLINGS.items() if theirs in listed}


def is_outside(mnemonic: str, operands: str) -> bool:
    if mnemonic in _inside():
        if mnemonic == "movsd":  # The row stands with MOVSB and MOVSQ, so it vouches for the string move alone.
            return "xmm" in operands
        return "{k" in operands and "[" in operands  # The promise leaves out masked memory accesses.
    if mnemonic in _IDIOMS:
        *_, first, second = operands.split(", ")
        return first != second or "{k" in operands
    return mnemonic.rpartition(" ")[2] not in table("intel_exempt")
