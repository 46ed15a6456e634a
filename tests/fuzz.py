"""Fuzzes one parser with atheris. It must refuse its input or take it, and never crash.

pip install atheris
python tests/fuzz.py model|ir|dump|accept CORPUS-FOLDER -max_total_time=600
"""

import sys
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["vestigia_nix"]):
    from vestigia_nix.constant_time import stored
    from vestigia_nix.constant_time.differential.chunks import Chunks
    from vestigia_nix.constant_time.differential.dump import SCHEMA, SITE, Dump, Table
    from vestigia_nix.constant_time.judgement import accept
    from vestigia_nix.errors import Refused
    from vestigia_nix.law.front.clang import Dialect, Unit
    from vestigia_nix.law.front.ir import Unsupported
    from vestigia_nix.law.front.program import Program
    from vestigia_nix.law.front.source import Source
    from vestigia_nix.protocol.load import load, source
    from vestigia_nix.protocol.syntax.parser import parse
    from vestigia_nix.protocol.syntax.pretty import pretty
    from vestigia_nix.protocol.verify import Analysis, Options


def model(path):
    with source(path) as text:
        tree = parse(text)
        canonical = pretty(tree)
        analysis = Analysis(load(tree), Options())
    assert pretty(parse(canonical)) == canonical
    list(islice(analysis.run(), 100))
    assert not any(outcome.unconfirmed for outcome in analysis.outcomes)
    analysis.report(path.name, text)


def ir(path):
    (module,) = Program([Unit(path.read_text(errors="replace"), Dialect(), [], Source(b""))]).modules
    for read, names in ((module.function, module.definitions), (module.variable, module.global_texts)):
        for name in names:
            with suppress(Unsupported):
                read(name)


def dump(path):
    stored.store(path, SCHEMA, path.read_bytes())  # With the right checksum, or nothing would get past it.
    loaded = Dump.load(path)
    for table in Table:
        loaded.words(table)
    for chunk in Chunks(loaded).by_context.values():
        list(SITE.iter_unpack(chunk))


def main():
    parser = {"model": model, "ir": ir, "dump": dump, "accept": accept.read}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")

        def attempt(content):
            path.write_bytes(content)
            with suppress(Refused):
                parser(path)

        atheris.Setup(sys.argv, attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
