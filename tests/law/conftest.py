from pathlib import Path

import pytest

from vestigia_nix.law.prove import prove

HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("assert", "limits", "stdatomic", "stdio", "stdlib", "string", "vestigia_law")
)


@pytest.fixture
def law_file(tmp_path):
    def write(body, before="", name="law.c"):
        path = tmp_path / name
        path.write_text(f"{HEADERS}{before}\nint main(void) {{\n{body}\nreturn 0;\n}}\n")
        return path

    return write


@pytest.fixture
def decide(law_file):
    """The report on a law with this body of main, or on a file."""

    def run(law, before="", flags=(), **options):
        path = law if isinstance(law, Path) else law_file(law, before)
        return prove([path], flags, timeout=300, **options).report

    return run


@pytest.fixture
def twins(decide):
    """Checks that a law with a hole, `@`, passes when it is filled one way. Returns the report on the other way."""

    def run(before, body, right, wrong, flags=()):
        passing = decide(body.replace("@", right), before.replace("@", right), flags)
        assert passing.verdict == "pass", (passing.reasons, passing.findings)
        return decide(body.replace("@", wrong), before.replace("@", wrong), flags)

    return run
