"""The verb `prove`, and the files that it writes. The command, Python and Nix all come through here."""

from collections.abc import Sequence
from pathlib import Path

from vestigia_nix import outputs
from vestigia_nix.law import prove as engine
from vestigia_nix.report.law import LawReport


def prove(
    path: Path,
    *,
    sources: Sequence[Path],
    defines: Sequence[str],
    includes: Sequence[Path],
    cflags: Sequence[str],
    compile_commands: Path | None,
    malloc_succeeds: bool,
    certificate: Path | None,
    replay: Path | None,
    timeout: float,
) -> LawReport:
    flags = [*(f"-D{define}" for define in defines), *(f"-I{folder}" for folder in includes), *cflags]
    result = engine.prove(
        [path, *sources],
        flags,
        timeout=timeout,
        with_certificate=bool(certificate),
        replay_name=str(replay),
        compile_commands=compile_commands,
        malloc_succeeds=malloc_succeeds,
    )
    if certificate and result.certificate:
        outputs.write(certificate, result.certificate.encode(errors="replace"))
    if replay and result.replay:
        outputs.write(replay, result.replay.encode(errors="replace"), is_source=True)
    return result.report
