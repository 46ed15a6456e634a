"""harnessOf builds what a user's own compiler call would."""

import subprocess

import pytest


def exit_status(harness):
    return subprocess.run([harness / "bin/h"], check=False).returncode


def test_included_files_come_along_and_others_do_not(consumer):
    flake = consumer('harnessOf { name = "h"; sources = [ ./tests/main.c ./lib/part.c ./api ]; }')
    flake.write("tests/main.c", '#include <api.h>\r\n# include "../lib/é t.h"\r\nint main() { return part() + A + B; }')
    flake.write("lib/é t.h", '#include "deep/b.h"\nint part(void);\n')
    flake.write("lib/deep/b.h", "#define B 20\n")
    flake.write("lib/part.c", "int part(void) { return 1; }")
    flake.write("api/api.h", "#define A 100\n")
    harness = flake.build()
    assert exit_status(harness) == 121

    flake.write("lib/unused.h", "")
    assert flake.build() == harness
    flake.write("lib/deep/b.h", "#define B 30\n")
    assert exit_status(flake.build()) == 131


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_c_and_cxx_mix(consumer, cc):
    flake = consumer(f'harnessOf {{ name = "h"; cc = "{cc}"; sources = [ ./main.cpp ./part.c ]; }}')
    flake.write("part.c", "int part(void) { int class = 2; return class; }")
    flake.write(
        "main.cpp",
        '#include <string>\n#include <vestigia.h>\nextern "C" int part();\n'
        'int main() { std::string s = "abc"; vestigia_secret(&s[0], 3); return s.size() + part(); }',
    )
    assert exit_status(flake.build()) == 5


def test_flags_stay_text_and_no_hardening_is_added(consumer):
    flake = consumer(r"""harnessOf { name = "h"; sources = [ ./main.c ]; flags = [ "-DTEXT=\"it's $out; `id`\"" ]; }""")
    flake.write(
        "main.c",
        "#include <string.h>\n#if defined(_FORTIFY_SOURCE) || defined(__OPTIMIZE__) || defined(__SSP_STRONG__)\n"
        '#error hardened\n#endif\nint main() { return strcmp(TEXT, "it\'s $out; `id`") != 0; }',
    )
    assert exit_status(flake.build()) == 0


def test_a_library_of_the_users_own_is_found_through_build_inputs(consumer):
    flake = consumer("""harnessOf {
      name = "h"; sources = [ (pkgs.writeText "main.c" "#include <own.h>\\nint main() { return own(); }") ];
      libs = [ "own" ];
      buildInputs = [ (pkgs.stdenv.mkDerivation { pname = "own"; version = "1"; src = ./own; }) ];
    }""")
    flake.write("own/own.h", "int own(void);")
    flake.write("own/own.c", "int own(void) { return 9; }")
    flake.write(
        "own/Makefile",
        "all:\n\t$(CC) -shared -fPIC own.c -o libown.so\n"
        "install:\n\tinstall -Dt $(out)/lib libown.so\n\tinstall -Dt $(out)/include own.h\n",
    )
    assert exit_status(flake.build()) == 9


def test_builds_see_nothing_of_the_host(consumer, checkout):
    flake = consumer(f'pkgs.runCommand "look" {{ }} "test -e /usr/bin/gcc; test ! -e {checkout}/flake.nix; touch $out"')
    assert flake.build().exists()
