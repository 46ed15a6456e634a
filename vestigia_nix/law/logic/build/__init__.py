"""Constructors of terms. Each simplifies, and none changes a meaning."""

from vestigia_nix.law.logic.build.arrays import fill, select, splice, store
from vestigia_nix.law.logic.build.bitvectors import WIDEST_NUMBER, binary, concat, concat_all, extract, pieces, resize
from vestigia_nix.law.logic.build.booleans import and_, conjuncts, implies, ite, map_choices, not_, or_
from vestigia_nix.law.logic.build.comparisons import at_most, equal, is_, less, nonzero
from vestigia_nix.law.logic.build.substitution import Substitution, rebuild
from vestigia_nix.law.logic.build.sums import add, linear, linear_parts, plus, subtract, times

__all__ = [
    "WIDEST_NUMBER", "Substitution", "add", "and_", "at_most", "binary", "concat", "concat_all", "conjuncts",
    "equal", "extract", "fill", "implies", "is_", "ite", "less", "linear", "linear_parts",
    "map_choices", "nonzero", "not_", "or_", "pieces", "plus", "rebuild", "resize", "select",
    "splice", "store", "subtract", "times",
]  # fmt: skip
