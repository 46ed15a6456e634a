"""The `nix` of etc/with-debian is Nix as its users know it."""

import pytest


@pytest.fixture
def flake(consumer):
    return consumer('pkgs.runCommand "greeting" { } "echo greeted; touch $out"')


@pytest.mark.parametrize(
    "command",
    [
        "build",
        "-L build --out-link elsewhere .#default",
        "--option cores 1 build -j 1 path:.#default^out",
        "build --override-input vestigia vestigia-nix",
        "build --rebuild",
        "flake show",
        "flake metadata --json",
        "log .#default",
        "path-info --derivation",
        "eval --expr 1",
        "store info",
        "config show sandbox",
        "--version",
    ],
)
def test_a_command_works_without_warnings(flake, command):
    flake.build()
    done = flake.run("nix", *command.split())
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    assert not (flake.path / "flake.lock").exists()


def test_a_flake_in_another_folder(flake):
    flake.output("mkdir", "empty")
    assert "greeting" in flake.output("sh", "-c", "cd empty && nix eval ../#default.name")


def test_a_broken_flake_gets_nixs_own_message(flake):
    flake.write("flake.nix", "{ outputs = ; }")
    assert "syntax error" in flake.failure("nix", "build")


def test_the_command_keeps_its_folder_arguments_and_status(folder, checkout):
    done = folder.run(checkout / "etc/with-debian", "sh", "-c", 'pwd; echo "$1"; exit 7', "sh", "a  b")
    assert (done.returncode, done.stdout, done.stderr) == (7, f"{folder.path}\na  b\n", "")
