"""Assembles the site: python -m workbench.build LIBRARIES OUT, where LIBRARIES holds those of libraries.json."""

import json
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import jinja2
import markupsafe

from vestigia_nix.protocol.editor.lookup import KEYWORDS
from vestigia_nix.protocol.syntax.tokens import MAX_BYTES
from vestigia_nix.protocol.theory import PRIMITIVES

_HERE = Path(__file__).resolve().parent
_ROOT = _HERE.parent
_STYLES = _ROOT / "vestigia_nix/report/html"
# The browser gets the protocol engine, the reports and what they stand on.
_OUR_PYTHON = (
    "pyproject.toml",
    "workbench/*.py",
    "vestigia_nix/*.py",
    "vestigia_nix/protocol/**/*",
    "vestigia_nix/report/**/*",
)


def gallery() -> Iterator[dict[str, str]]:
    folder = _HERE / "gallery"
    for entry in tomllib.loads((folder / "gallery.toml").read_text())["model"]:
        text = broken = (folder / entry["file"]).read_text()
        for old, new in entry.get("edits", ()):
            if old not in broken:
                sys.exit(f"{entry['file']} lacks {old!r}, which its broken twin replaces")
            broken = broken.replace(old, new)
        if "twin" in entry:
            broken = (folder / entry["twin"]).read_text()
        described = {key: entry[key] for key in ("name", "title", "teaches", "fault")}
        yield described | {"text": text, "broken": broken}


def _python_files() -> Iterator[tuple[Path, Path]]:
    """Each with its place in the archive."""
    for pattern in _OUR_PYTHON:
        yield from ((path, path.relative_to(_ROOT)) for path in _ROOT.glob(pattern))
    for package in (jinja2, markupsafe):  # markupsafe does without its compiled part.
        folder = Path(package.__path__[0])
        yield from ((path, path.relative_to(folder.parent)) for path in folder.glob("*.py"))


def build(libraries: Path, out: Path) -> None:
    shutil.copytree(_HERE / "page", out, copy_function=shutil.copyfile)
    out.chmod(0o755)
    for name in ("theme.css", "sequence.css"):
        shutil.copyfile(_STYLES / name, out / name)
    for library in ("ace", "pyodide"):
        (out / library).mkdir()
        for path in (libraries / library).iterdir():  # Not every file server knows that .mjs is JavaScript.
            shutil.copyfile(path, out / library / path.name.replace(".mjs", ".js"))
    with ZipFile(out / "python.zip", "w") as archive:
        for path, place in sorted(_python_files()):
            if path.is_file() and path.suffix != ".pyc":
                archive.writestr(ZipInfo(str(place)), path.read_bytes(), ZIP_DEFLATED)
    # What the page needs before Python has started.
    facts = {
        "keywords": list(KEYWORDS),
        "primitives": list(PRIMITIVES),
        "maxBytes": MAX_BYTES,
        "gallery": list(gallery()),
    }
    (out / "facts.js").write_text(f"export default {json.dumps(facts, indent=1)};\n")


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
