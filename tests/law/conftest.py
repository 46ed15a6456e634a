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

    def run(law, before="", flags=()):
        return prove([law if isinstance(law, Path) else law_file(law, before)], flags, timeout=300).report

    return run
