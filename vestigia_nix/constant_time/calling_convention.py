"""Holds a mark from outside against the function's declaration.

The instruments count the words of the C calling convention, and a user counts the parameters in the source. The two
differ after a floating-point or wide parameter, and where a hidden pointer takes the result. A mark on the wrong word
would leave the secret unaudited.
"""

from collections.abc import Sequence

from vestigia_nix.architectures import Architecture
from vestigia_nix.constant_time.binary.declarations import Declaration, Parameter
from vestigia_nix.constant_time.outside_marks import RETURN_VALUE, FunctionMark


def misfit(
    mark: FunctionMark, marks: Sequence[FunctionMark], declaration: Declaration | None, architecture: Architecture
) -> str | None:
    """Why the mark may not be on what its author means, and the remedy. `marks` are all those of the run."""
    if mark.argument == RETURN_VALUE:
        return None
    marked = {each.argument for each in marks if each.function == mark.function and each.is_secret and each.is_of_value}
    is_secret_value = mark.is_secret and mark.is_of_value
    if not declaration:
        has_other_half = bool(marked & {mark.argument - 1, mark.argument + 1})
        if is_secret_value and architecture.word_size < 8 and not has_other_half:
            return "may mark half of a 64-bit value, which only debug information can tell; build with -g"
        return None
    if declaration.is_rewritten:
        return (
            f"may miss its argument, since the compiler changed what {mark.function} takes; mark one that is not static"
        )
    layout = _words_of_parameters(declaration, architecture)
    if not mark.counts_words and (complaint := _ambiguity(mark, layout)):
        return complaint
    for _, words in layout:
        if is_secret_value and mark.argument in words and (rest := sorted(set(words) - marked)):
            remedy = " ".join(f"--secret {mark.function}:word{each}" for each in rest)
            return f"marks one word of a wider value; add {remedy}"
    return None


def _ambiguity(mark: FunctionMark, layout: list[tuple[Parameter, range]]) -> str | None:
    """A number is ambiguous if the source's parameter of that number is of a fitting kind, but in another word."""
    # A structure may hold a pointer, as a slice does.
    marked_kinds = ("integer", "float", "structure") if mark.is_of_value else ("pointer", "structure")
    for number, kinds in ((mark.argument, marked_kinds), (mark.size_argument, ("integer",))):
        if not 1 <= number <= len(layout):
            continue
        parameter, words = layout[number - 1]
        if parameter.kind not in kinds or number in words[:1]:
            continue
        named = f"parameter {number} in the source" + (f" ({parameter.name})" if parameter.name else "")
        if not words:
            return f"cannot reach {named}, which is in no integer register; mark the bytes that it is made from"
        return f"is ambiguous, since {named} is passed as word {words[0]}; write wordN in place of each argN"
    return None


def _words_of_parameters(declaration: Declaration, architecture: Architecture) -> list[tuple[Parameter, range]]:
    result, limit = declaration.result, architecture.largest_result_in_registers
    has_hidden_pointer = result.kind == "structure" and limit is not None and result.size > limit
    first, layout = 2 if has_hidden_pointer else 1, []
    for parameter in declaration.parameters:
        count = _word_count(parameter, declaration, architecture)
        if count == 2 and parameter.kind == "integer" and architecture.aligns_pairs and first % 2 == 0:
            first += 1
        layout.append((parameter, range(first, first + count)))
        first += count
    return layout


def _word_count(parameter: Parameter, declaration: Declaration, architecture: Architecture) -> int:
    word = architecture.word_size
    if parameter.kind == "float" and architecture.has_float_arguments:
        return 0
    if parameter.size > 2 * word and architecture.large_arguments != "in words":
        # C++ passes most large classes by reference, and Rust all large values.
        return 0 if architecture.large_arguments == "on the stack" and declaration.is_c else 1
    return -(-parameter.size // word)
