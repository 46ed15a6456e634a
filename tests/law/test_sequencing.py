"""The reading of C's text for unsequenced accesses, against the rule applied to seeded random syntax trees."""

from random import Random
from typing import NamedTuple

from vestigia_nix.deadline import Deadline
from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import compile_program
from vestigia_nix.law.front.sequencing import UNSEQUENCED

PRECEDENCE = {",": 0, "=": 1, "+=": 1, "?": 2, "||": 3, "&&": 4, "|": 5, "<": 6, "+": 7, "*": 8}
STATEMENTS = (
    "@;",
    "if (@) g = 1; else g++;",
    "while (@) g++;",
    "for (g = 0; @; g++) k++;",
    "unsigned x = g++, y = (@);",
)


class Expression(NamedTuple):
    """What it does to the global `g`."""

    text: str
    precedence: int = 9
    reads: bool = False
    writes: bool = False
    pending: bool = False  # A write may come after its value is known.
    undefined: bool = False

    def within(self, precedence):
        return self.text if self.precedence >= precedence else f"({self.text})"

    def conflicts(self, other):
        return (self.writes and (other.reads or other.writes)) or (other.writes and self.reads)


def expression(random, depth):
    if not depth:
        step = Expression(random.choice(["g++", "--g", "(g)--"]), writes=True, pending=True)
        return random.choice([step, Expression("g", reads=True), *[Expression(random.choice(["k", "-k", "*p"]))] * 3])
    op, parts = random.choice([*PRECEDENCE, "call"]), [expression(random, random.randrange(depth)) for _ in range(3)]
    a, b, c = parts
    rank, pending, conflicts = PRECEDENCE.get(op, 9), b.pending, False
    parts = parts if op == "?" else [b] if "=" in op else [a, b]
    if "=" in op:
        text, pending, conflicts = f"g {op} {b.within(1)}", True, b.pending
    elif op == "?":
        text, pending = f"{a.within(3)} ? {b.within(1)} : {c.within(2)}", b.pending or c.pending
    elif op == "call":
        text, pending, conflicts = f"two({a.within(1)}, {b.within(1)})", False, a.conflicts(b)
    else:
        text = f"{a.within(rank)} {op} {b.within(rank + 1)}"
        if op not in (",", "||", "&&"):
            pending, conflicts = a.pending or b.pending, a.conflicts(b)
    reads, writes, undefined = (any(getattr(part, name) for part in parts) for name in ("reads", "writes", "undefined"))
    return Expression(text, rank, reads, writes or "=" in op, pending, undefined or conflicts)


def test_exactly_the_unsequenced_accesses_are_checked(tmp_path):
    random = Random(0)
    expressions = [expression(random, random.randint(1, 4)) for _ in range(400)]
    bodies = [random.choice(STATEMENTS).replace("@", each.text) for each in expressions]
    functions = "".join(f"void f{n}(unsigned k) {{ {body} }}\n" for n, body in enumerate(bodies))
    (tmp_path / "law.c").write_text(
        f"unsigned g, two(unsigned, unsigned), other;\n#define p &other\n{functions}int main(void) {{}}"
    )
    module = compile_program(Build([tmp_path / "law.c"], [], Deadline(300))).law
    for n, (body, each) in enumerate(zip(bodies, expressions, strict=True)):
        checks = [i for i in module.function(f"f{n}").instructions if i.op == "undefined" or i.callee == UNSEQUENCED]
        assert bool(checks) == each.undefined, body
    assert 60 < sum(each.undefined for each in expressions) < 340
