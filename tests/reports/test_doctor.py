import os
import re
import shutil

QEMU = f"qemu-{os.uname().machine}"
QEMU_VARIABLE = f"VESTIGIA_{QEMU.upper().replace('-', '_')}"


def obstacles(output):
    return dict(re.findall(r"^  no +(\w+) \(.*?\): (.*)", output, re.MULTILINE))


def test_all_works_with_the_projects_own_tools(vestigia):
    done = vestigia("doctor")
    assert (done.status, done.out.count("\n  ok "), "missing" in done.out) == (0, 12, False)
    assert shutil.which("valgrind") in done.out


def test_each_missing_tool_comes_with_its_remedy(vestigia, tmp_path):
    for name in ("vestigia", "python3", "cc", "as", "ld"):
        program = tmp_path / name
        program.write_text(f'#!/bin/sh\nexec "{shutil.which(name)}" "$@"\n')
        program.chmod(0o755)
    done = vestigia("doctor", env={"PATH": str(tmp_path), "HOME": str(tmp_path)})
    found = obstacles(done.out)
    assert (done.status, list(found)) == (2, ["laws", "taint", "differential"])
    assert "install clang" in found["laws"]
    assert "install the package valgrind" in found["taint"]
    assert "--enable-plugins" in found["differential"]


def test_a_qemu_that_loads_no_plugins_is_found_out(vestigia, reports, tmp_path):
    """It has the header, so only running it tells. This is what a QEMU built without plugins answers."""
    qemu = tmp_path / "bin" / QEMU
    qemu.parent.mkdir()
    qemu.write_text("#!/bin/sh\necho \"qemu: unknown option 'plugin'\" >&2\nexit 1\n")
    qemu.chmod(0o755)
    (tmp_path / "include").symlink_to(os.path.realpath(f"{shutil.which(QEMU)}/../../include"))
    environment = os.environ | {QEMU_VARIABLE: str(qemu)}

    done = vestigia("doctor", env=environment)
    assert (done.status, list(obstacles(done.out))) == (2, ["differential"])
    assert "--enable-plugins" in obstacles(done.out)["differential"]

    checked = vestigia("check", "--seeds", "2", "--", reports["check"].with_name("clean"), "{seed}", env=environment)
    assert (checked.status, "--enable-plugins" in checked.out) == (3, True)
