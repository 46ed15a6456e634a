"""Each way into the library, from outside the checkout."""

import json
import re
import shlex

import pytest

CHECK = """{{ lib }}: lib.diffOf {{
  name = "c"; runs = [ [ "007" ] [ "142" ] ];
  harness = lib.harnessOf {{ name = "h"; sources = [ ./harness.c ]; flags = [ "-D{}" ]; }};
}}""".format

ENTRANCES = {
    "no nixpkgs of its own": ("", "check vestigia.lib.x86_64-linux"),
    "its own nixpkgs": (
        'nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";',
        'check (import "${vestigia}/nix/lib.nix" { pkgs = inputs.nixpkgs.legacyPackages.x86_64-linux; })',
    ),
    "ours follows theirs": (
        'nixpkgs.url = "github:NixOS/nixpkgs"; vestigia.inputs.nixpkgs.follows = "nixpkgs";',
        "check vestigia.lib.x86_64-linux",
    ),
    "overlay": (
        'nixpkgs.url = "nixpkgs";',
        "check (import inputs.nixpkgs { overlays = [ vestigia.overlays.default ]; }).vestigiaLib",
    ),
    # All that flake-parts does with this module: it calls `perSystem` with `pkgs`, and hands on `_module.args`.
    "flake-parts": (
        'nixpkgs.url = "nixpkgs";',
        "check ((import vestigia.flakeModule).perSystem { pkgs = import inputs.nixpkgs { }; })._module.args.vestigia",
    ),
}


def from_template(folder, name):
    folder.output("nix", "flake", "init", "--template", f"vestigia-nix#{name}")
    return folder


@pytest.mark.parametrize(("inputs", "expression"), ENTRANCES.values(), ids=list(ENTRANCES))
def test_a_flake_builds_without_noise_or_a_lock_file(consumer, inputs, expression):
    flake = consumer("null")
    flake.write(
        "flake.nix",
        f"""{{
          inputs = {{ vestigia.url = "vestigia-nix"; {inputs} }};
          outputs = {{ vestigia, ... }}@inputs:
            let check = lib: import ./check.nix {{ inherit lib; }}; in {{ checks.x86_64-linux.c = {expression}; }};
        }}""",
    )
    flake.write("check.nix", CHECK("CLEAN"))
    done = flake.run("nix", "flake", "check")
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    flake.write("check.nix", CHECK("LEAK"))
    assert "look_up" in flake.failure("nix", "flake", "check")
    assert not (flake.path / "flake.lock").exists()


def test_without_flakes(consumer, checkout):
    folder = consumer("null")
    folder.write("default.nix", f"import ./check.nix {{ lib = import {checkout} {{ }}; }}")
    folder.write("check.nix", CHECK("CLEAN"))
    folder.output("nix-build", "--no-out-link")
    folder.write("check.nix", CHECK("LEAK"))
    assert "harness.c:13" in folder.failure("nix-build", "--no-out-link")


@pytest.mark.parametrize(
    ("template", "finding"), [("c-library", "src/tag.c:7"), ("protocol", "confidentiality"), ("law", "law.c:9")]
)
def test_a_template_builds_until_its_fault_is_planted(folder, template, finding):
    assert from_template(folder, template).report()["verdict"] == "pass"
    folder.edit("flake.nix", "plantFault = false", "plantFault = true")
    assert finding in folder.failed_log()


def test_the_makefile_template_reaches_its_assembly_and_quotes_its_planted_fault(folder):
    cells = from_template(folder, "makefile").evaluate("default.cells", "builtins.attrNames")
    assert (len(cells), "clang-Os-x86_64" in cells) == (6, False)
    assert folder.report("default.cells.clang-O2-aarch64")["coverage"]["taint"]["reached"] == ["swap_aarch64"]
    folder.edit("flake.nix", "plantFault = false", "plantFault = true")
    assert "19 | if (!(bit & 1)) return;" in folder.failed_log("default.cells.gcc-Os-x86_64")


def test_the_matrix_example_shows_what_compilers_do(folder):
    division, mask = from_template(folder, "matrix").report()["parts"]

    def leaky(matrix):
        return [" ".join(part["cell"]).strip() for part in matrix["parts"] if part["verdict"] != "pass"]

    assert leaky(mask) == ["clang -Os x86_64"]
    assert leaky(division) == ["gcc -Os x86_64", "gcc -Os aarch64"]


def test_the_wireguard_template_has_three_levels(folder):
    """The other two levels take minutes, and are built by `nix flake check`."""
    levels = from_template(folder, "wireguard").evaluate("default.checks", "builtins.mapAttrs (_: gate: gate.drvPath)")
    assert sorted(levels) == ["constant-time", "design", "nonces"]
    assert [part["verdict"] for part in folder.report("default.checks.design")["parts"]] == ["pass", "fail"]


def test_the_github_workflow_has_its_findings_before_the_gate_fails(folder):
    from_template(folder, "c-library").edit("flake.nix", "plantFault = false", "plantFault = true")
    workflow = (folder.path / ".github/workflows/check.yml").read_text()
    report, gate = map(shlex.split, re.findall(r"- run: (.*)", workflow))
    folder.output(*report)
    sarif = json.loads((folder.path / re.search(r"sarif_file: (.*)", workflow)[1]).read_text())
    place = sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "src/tag.c"
    assert "tag_equal" in folder.failure(*gate)


def test_the_app_runs_all_three_engines(consumer, vestigia):
    flake = consumer('harnessWith "LEAK"')
    app = ("nix", "run", "vestigia-nix", "--")
    assert flake.output(*app, "--version") == vestigia("--version").out
    assert "c0c1" in flake.run(*app, "verify", "--quiet", "--result-code", "model.vp").stdout
    assert "pass" in flake.output(*app, "prove", "-DLIMIT=1", "law.c")
    assert "look_up" in flake.run(*app, "check", "--seeds=2", "--", flake.build() / "bin/h", "{seed}").stdout


def test_both_providers_offer_the_same_attributes(folder, checkout):
    def offered(provider):
        file = checkout / f"nix/toolchain/{provider}.nix"
        call = f"let f = import {file}; in builtins.attrNames (f (builtins.functionArgs f))"
        return folder.output("nix-instantiate", "--eval", "--strict", "--expr", call)

    assert offered("nixpkgs") == offered("debian")
