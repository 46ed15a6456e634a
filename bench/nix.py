"""Times each Nix function through `nix`: evaluation, a cold build and a cached build. Run it under etc/with-debian.

A cold build makes the harness, the runs, the analysis and the gate, with vestigia itself already in the store.
"""

import os
import shutil
import tempfile
from pathlib import Path

from measure import CHECKOUT, heading, measure, row

FLAKE = """{
  inputs.vestigia.url = "vestigia-nix";
  outputs = { vestigia, ... }: with vestigia.lib.x86_64-linux;
    let
      salt = builtins.readFile ./salt;  # Makes every derivation a new one.
      sources = [ ./c-library/harness.c ./c-library/src/tag.c ];
      harness = name: harnessOf { inherit name sources; flags = [ "-O2" "-DSALT=${salt}" ]; };
      runs = [ [ "1" ] [ "2" ] [ "3" ] [ "4" ] ];
      matrix = name: flags: targets:
        matrixOf { inherit name sources flags targets; commonFlags = [ "-DSALT=${salt}" ]; };
    in {
      harness = harness "harness";
      trace = traceOf { name = "trace"; harness = harness "trace"; inherit runs; };
      diff = diffOf { name = "diff"; harness = harness "diff"; inherit runs; };
      check = checkOf { name = "check"; harness = harness "check"; };
      model = verifyOf { name = "model-${salt}"; model = ./wireguard/handshake.vp; };
      law = verifyOf { name = "law-${salt}"; law = ./law/law.c; sources = [ ./law/counter.c ]; };
      matrix = matrix "matrix" [ "-O2" "-Os" ] [ "x86_64" ];
      large = matrix "large" (builtins.genList (n: "-DN=${toString n}") 250) [ "x86_64" "aarch64" ];
    };
}
"""

ROWS = {
    "harness": "`harnessOf`, two files",
    "trace": "`traceOf`, 4 runs",
    "diff": "`diffOf`, 4 runs",
    "check": "`checkOf`, 4 seeds",
    "model": "`verifyOf`, WireGuard's handshake",
    "law": "`verifyOf`, a counter's law",
    "matrix": "`matrixOf`, 4 cells",
}


def seconds(folder: Path, *arguments: str) -> str:
    cost = measure("nix", *arguments, cwd=folder)
    assert cost.status == 0, arguments
    return f"{cost.wall:.2f} s"


def build(folder: Path, *names: str) -> str:
    return seconds(folder, "build", "--no-link", "--no-eval-cache", *(f".#{name}" for name in names))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(CHECKOUT / "examples", folder, dirs_exist_ok=True)
        (folder / "flake.nix").write_text(FLAKE)
        (folder / "salt").write_text("0")
        build(folder, "check", "model", "law", "matrix")
        (folder / "salt").write_text(os.urandom(8).hex())

        heading("function", "first evaluation", "cold build", "cached build")
        for name, title in ROWS.items():
            row(title, seconds(folder, "eval", f".#{name}.drvPath"), build(folder, name), build(folder, name))
        for title, options in (("nothing written to the store", ["--read-only"]), ("11,000 derivations written", [])):
            row(f"`matrixOf`, 1,000 cells, {title}", seconds(folder, "eval", *options, ".#large.drvPath"), "", "")


if __name__ == "__main__":
    main()
