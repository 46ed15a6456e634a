"""The directions in which imports may point, and the one place that may start a process."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "vestigia_nix"
ENGINES = {"constant_time", "protocol", "law"}
BASE = {"architectures", "deadline", "errors", "files", "outputs", "version"}
MAY_IMPORT = {
    "__init__": {"api", "errors"},
    "api": BASE | {"report", "tools"},
    "worker": BASE | {"delivery", "tools"},
    "delivery": BASE | {"report"},
    "outputs": {"errors", "files"},
    "deadline": {"errors"},
    "__main__": {"cli"},
    "cli": ENGINES | BASE | {"delivery", "report", "tools"},
    **dict.fromkeys(ENGINES, BASE | {"report", "tools"}),
    "report": BASE,
    "architectures": set(),
    "tools": {"architectures", "deadline", "errors"},
    "files": {"errors"},
    "errors": set(),
    "version": set(),
}
STARTS_PROCESSES = (
    *("multiprocessing", "pty", "concurrent.futures.ProcessPoolExecutor", "concurrent.futures.process"),
    *("os.system", "os.popen", "os.fork", "os.exec", "os.spawn", "os.posix_spawn"),
    *("asyncio.create_subprocess", "asyncio.subprocess"),
    *(f"subprocess.{name}" for name in ("Popen", "run", "call", "check_", "get")),
)


def names_used(source, package):
    """The dotted names that a module imports, and the attributes that it reads of them."""
    nodes = list(ast.walk(ast.parse(source)))
    bound = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            bound |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
            yield from (f"{module}.{alias.name}" for alias in node.names)
    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := bound.get(ast.unparse(node.value))):
            yield f"{owner}.{node.attr}"


def violations(path, source):
    part = path.parts[0].removesuffix(".py")
    for name in set(names_used(source, ".".join(["vestigia_nix", *path.parent.parts]))):
        top, _, rest = name.partition(".")
        if top == "vestigia_nix" and rest and rest.partition(".")[0] not in MAY_IMPORT[part] | {part}:
            yield f"{path} imports {name}"
        if name.startswith(STARTS_PROCESSES) and part != "tools":
            yield f"{path} starts a process with {name}"


def test_the_package_keeps_to_its_architecture():
    sources = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}
    assert {path.parts[0].removesuffix(".py") for path in sources} <= set(MAY_IMPORT)
    assert [each for path, source in sources.items() for each in violations(path, source)] == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("law/solve.py", "from vestigia_nix.protocol.search import run"),
        ("law/solve.py", "def late():\n    from .. import protocol"),
        ("report/html.py", "import vestigia_nix.law"),
        ("protocol/editor.py", "from vestigia_nix.cli.output import finish"),
        ("law/replay.py", "import subprocess as s\ns.run([])"),
        ("cli/main.py", "from os import execv"),
        ("protocol/search.py", "from concurrent import futures\nfutures.ProcessPoolExecutor()"),
    ],
)
def test_a_breach_is_noticed(path, source):
    assert list(violations(Path(path), source))


def test_help_loads_no_heavy_library():
    heavy = ("capstone", "elftools", "jinja2", "pygls", "z3")
    command = [sys.executable, "-X", "importtime", "-m", "vestigia_nix", "--help"]
    imports = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint(heavy)
