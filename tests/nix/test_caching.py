"""What is rebuilt after an edit, and whether a rebuild gives the same bytes."""

import pytest

LEVELS = """{
  binary = (checkOf { name = "c"; harness = harnessWith "CLEAN"; }).drvPath;
  model = (verifyOf { name = "m"; model = ./model.vp; }).drvPath;
  law = (verifyOf { name = "l"; law = ./law.c; }).drvPath;
}"""


@pytest.mark.parametrize(
    ("edited", "rebuilt"),
    [
        ("docs/new.md", set()),
        ("pyproject.toml", set()),
        ("vestigia_nix/constant_time/new.py", {"binary"}),
        ("qemu-plugin/new.h", {"binary"}),
        ("valgrind-tool/new.h", {"binary"}),
        ("vestigia_nix/protocol/new.py", {"model"}),
        ("vestigia_nix/law/new.py", {"law"}),
        ("vestigia_nix/tools.py", {"binary", "model", "law"}),
    ],
)
def test_an_edit_rebuilds_only_the_checks_that_it_could_change(consumer, library_copy, edited, rebuilt):
    flake = consumer(LEVELS, source=f"path:{library_copy.path}")
    before = flake.evaluate("default")
    (library_copy.path / edited).parent.mkdir(exist_ok=True)
    with (library_copy.path / edited).open("a") as file:
        file.write("\n# edited\n")
    after = flake.evaluate("default")
    assert {level for level in before if before[level] != after[level]} == rebuilt


def test_runs_are_shared_between_checks_and_kept_when_seeds_are_added(consumer):
    flake = consumer("""map (more: (checkOf ({ name = "c"; harness = harnessWith "CLEAN"; } // more)).runs) [
      { }
      { name = "other"; expect = "fail"; objects = [ "h" ]; accept = ./law.c; }
      { seeds = 6; }
    ]""")
    plain, judged_otherwise, longer = map(set, flake.evaluate("default"))
    assert plain == judged_otherwise
    assert plain < longer


def test_the_report_and_the_hydra_form_repeat_no_analysis(consumer):
    flake = consumer('checkOf { name = "c"; harness = harnessWith "CLEAN"; }')
    added = flake.derivations("default.hydra").keys() - flake.derivations().keys()
    assert sorted(path.split("-")[1:3] for path in added) == [
        ["c", "hydra.drv"],
        ["c", "report.drv"],
    ]


def test_every_derivation_is_reproducible(consumer):
    flake = consumer("""(auditOf { name = "a"; checks = [
      (checkOf { name = "c"; harness = harnessWith "LEAK"; seeds = 2; })
      (verifyOf { name = "m"; model = ./model.vp; })
      (verifyOf { name = "l"; law = ./law.c; flags = [ "-DLIMIT=0x7fffffff" ]; })
    ]; }).hydra""")
    flake.build()
    flake.output("nix-store", "--realise", *flake.derivations())
    flake.output("nix-store", "--realise", "--check", *flake.derivations())
