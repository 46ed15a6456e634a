"""Marks from outside that would miss their secret, as the function's declaration shows."""

import subprocess

import pytest
from constant_time.sources import COMPILERS

from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.constant_time.binary.declarations import declaration_of
from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.calling_convention import misfit
from vestigia_nix.constant_time.outside_marks import parse_marks

PROGRAM = """
#include <stdint.h>
#define KEPT __attribute__((noipa))
static volatile uint8_t table[256], sink;
typedef struct { uint8_t bytes[32]; } Block;
void sometimes_inlined(const uint8_t *key, int leaks) { sink = leaks ? table[*key] : *key; }
void (*volatile through_a_pointer)(const uint8_t *, int) = sometimes_inlined;
KEPT void other_caller(const uint8_t *key) { sometimes_inlined(key, 1); }
#ifdef __SIZEOF_INT128__
KEPT void wide(int first, unsigned __int128 value) { sink = value; sink = table[value >> 120]; }
#else
KEPT void wide(int first, uint64_t value) { sink = value; sink = table[value >> 56]; }
#endif
KEPT Block sign(const uint8_t *message, const uint8_t *key) { return (Block){{*message, table[*key]}}; }
KEPT void sample(double width, const uint8_t *key, const uint8_t *label) { sink = *label + table[*key]; }
KEPT void by_value(Block key, int rounds) { sink = rounds + key.bytes[0] + table[key.bytes[31]]; }
KEPT void count(const uint8_t *key, uint64_t counter, unsigned size) { sink = key[size - 1]; }
int main(int argc, char **argv) {
    uint8_t key[2] = {1, 2}, other[2] = {3, 4}, third[2] = {5, 6};
    through_a_pointer(third, 0);
    if (argc > 1) other_caller(third + 1);
    wide(0, 5);
    Block block = sign(other, key);
    sample(1.5, key, other);
    by_value(block, 1);
    count(key, 1, 2);
    return 0;
}
"""


def compiled(folder, *command, source=PROGRAM):
    (folder / "program.c").write_text(source)
    subprocess.run([*command, "-O2", "program.c", "-o", "program"], cwd=folder, check=True)
    return folder / "program"


def declared(program, name):
    [(address, _, symbol)] = symbols_of(program).matching(name)
    return declaration_of(program, symbol, address)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--secret sometimes_inlined:arg1[1] -- ./program", 0, "pass"),
        ("--secret sometimes_inlined:arg1[1] -- ./program too", 3, "has it inlined"),
        ("--secret wide:arg2 -- ./program", 3, "add --secret wide:word3"),
        ("--secret wide:arg2 --secret wide:word3 -- ./program", 1, "address in wide"),
        ("--secret sign:arg2[1] -- ./program", 3, "(key) is passed as word 3"),
        ("--secret sign:word3[1] -- ./program", 1, "address in sign"),
        ("--secret sample:arg2[1] -- ./program", 3, "(key) is passed as word 1"),
        ("--secret by_value:arg1 -- ./program", 3, "cannot reach parameter 1"),
    ],
)
def test_a_mark_that_misses_its_secret_is_no_pass(vestigia, tmp_path, arguments, status, words):
    compiled(tmp_path, "x86_64-linux-gnu-gcc", "-g")
    done = vestigia("run", *arguments.split(), cwd=tmp_path)
    assert (done.status, words in done.out) == (status, True), done.out


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("x86_64", {"sign:arg2[1]": "word 3", "sample:arg2[1]": "word 1", "count:arg1[arg3]": None}),
        ("aarch64", {"sign:arg2[1]": None, "wide:arg2": "word 3", "by_value:arg2": None}),
        ("i686", {"sample:arg2[1]": "word 3", "count:arg1[arg3]": "word 4", "by_value:arg1": "by_value:word8"}),
        ("arm", {"sign:arg2[1]": "word 3", "count:arg1[arg3]": "word 5", "wide:word3": "wide:word4"}),
        ("riscv64", {"sign:arg2[1]": "word 3", "wide:arg2": "wide:word3", "by_value:arg2": None}),
    ],
)
def test_each_target_has_its_own_words(tmp_path, target, advice):
    program = compiled(tmp_path, COMPILERS[target], "-g")
    for text, expected in advice.items():
        marks = parse_marks([text], [], [])
        complaint = misfit(marks[0], marks, declared(program, marks[0].function), ARCHITECTURES[target])
        assert expected in complaint if expected else complaint is None, (text, complaint)


def test_without_debug_information_a_word_of_32_bits_may_be_half_a_value(vestigia, tmp_path):
    program = compiled(tmp_path, COMPILERS["i686"])
    half = vestigia("run", "--secret", "wide:arg2", "--", program)
    assert (half.status, "build with -g" in half.out) == (3, True)
    assert vestigia("run", "--secret", "wide:arg2", "--secret", "wide:arg3", "--", program).status == 1


@pytest.mark.parametrize(("flags", "named"), [([], ["sometimes_inlined"]), (["-g"], None)])
def test_a_pass_names_a_function_whose_inlined_calls_cannot_be_seen(vestigia, tmp_path, flags, named):
    program = compiled(tmp_path, "gcc", *flags)
    done = vestigia("check", "--secret", "sometimes_inlined:arg1[1]", "--out", tmp_path / "out", "--", program)
    assert (done.status, "any inlined call of sometimes_inlined" in done.out) == (0, bool(named))
    coverage = vestigia("report", "--format", "json", tmp_path / "out").json["coverage"]
    assert [coverage[each].get("without_debug_information") for each in ("taint", "differential")] == [named, named]


@pytest.mark.parametrize("compiler", ["gcc", "gcc -gdwarf-4", "gcc -gz", "gcc -flto", "clang", "clang -gdwarf-4"])
@pytest.mark.parametrize("name", ["f", "longer_name"])
def test_an_inlined_call_is_found_in_any_unit(tmp_path, compiler, name):
    body = f"int {name}(const char *key) {{ return *key * 3; }}"
    visible = f"int {name}(const char *key);" if "-flto" in compiler else f"inline {body}"
    caller = f"__attribute__((noinline)) int caller(const char *key) {{ return {name}(key) + 1; }}"
    (tmp_path / "caller.c").write_text(f"{visible}\n{caller}")
    main = f"int (*volatile kept)(const char *) = {name}; int main(int n, char **v) {{ return caller(*v) + kept(*v); }}"
    source = f"int caller(const char *);\n{body}\n{main}"
    program = compiled(tmp_path, *compiler.split(), "-g", "caller.c", source=source)
    assert declared(program, name).inlined_into == {"caller"}


def test_a_parameter_that_clang_dropped_is_noticed(tmp_path):
    source = """
        static __attribute__((noinline)) int first(const char *unused, const char *key) { return *key; }
        int main(int n, char **v) { return first(v[0], v[1]) + first(v[2], v[3]); }
    """
    marks = parse_marks(["first:arg1[1]"], [], [])
    declaration = declared(compiled(tmp_path, "clang", "-g", source=source), "first")
    assert "the compiler changed" in misfit(marks[0], marks, declaration, ARCHITECTURES["x86_64"])


def test_a_function_is_known_by_its_alias(vestigia, tmp_path):
    alias = 'Block exported(const uint8_t *, const uint8_t *) __attribute__((alias("sign")));'
    done = vestigia(
        "run", "--secret", "exported:arg2[1]", "--", compiled(tmp_path, "gcc", "-g", source=PROGRAM + alias)
    )
    assert (done.status, "(key) is passed as word 3" in done.out) == (3, True)


def test_a_function_that_gcc_split_shows_its_inlining_without_debug_information(vestigia, tmp_path):
    loop = 'for (int i = 0; i < size; i++) { sink = size > 1 ? table[key[i]] : key[i]; printf("%d", size); }'
    source = f"""
        #include <stdio.h>
        volatile unsigned char table[256], sink;
        void use(const unsigned char *key, int size) {{ if (size < 1) return; {loop * 4} }}
        void (*volatile through_a_pointer)(const unsigned char *, int) = use;
        __attribute__((noipa)) void other(const unsigned char *key, int size) {{ use(key, size); use(key, size + 1); }}
        int main(void) {{ unsigned char one[4] = {{1}}, two[4] = {{2}}; through_a_pointer(one, 1); other(two, 2); }}
    """
    done = vestigia("run", "--secret", "use:arg1[arg2]", "--", compiled(tmp_path, "gcc", source=source))
    assert (done.status, "split it for inlining" in done.out) == (3, True)


@pytest.mark.parametrize("instrument", ["taint", "differential"])
def test_a_library_that_is_no_file_may_hold_the_function_too(vestigia, tmp_path, instrument):
    library = "volatile char sink; void use(const char *key) { sink = *key; }"
    compiled(tmp_path, "gcc", "-shared", "-fPIC", source=library).rename(tmp_path / "library.so")
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <sys/sendfile.h>
        void call(const char *path) { char key = 1; ((void (*)(char *))dlsym(dlopen(path, RTLD_NOW), "use"))(&key); }
        int main(void) {
            char path[32];
            int copy = memfd_create("copy", 0);
            sendfile(copy, open("library.so", O_RDONLY), NULL, 1 << 20);
            sprintf(path, "/proc/self/fd/%d", copy);
            call("./library.so");
            call(path);
        }
    """
    program = compiled(tmp_path, "gcc", source=source)
    done = vestigia("check", "--only", instrument, "--secret", "use:arg1[1]", "--", program, cwd=tmp_path)
    assert (done.status, "cannot be read as a file" in done.out) == (3, True), done.out


def complaint_about(program, secret, public=(), target="x86_64"):
    """About the first mark."""
    marks = parse_marks(secret, public, [])
    return misfit(marks[0], marks, declared(program, marks[0].function), ARCHITECTURES[target])


def test_only_a_secret_mark_of_the_same_function_covers_the_other_half(tmp_path):
    program = compiled(tmp_path, "gcc", "-g")
    assert "wide:word3" in complaint_about(program, ["wide:arg2", "count:arg3"])
    assert "wide:word3" in complaint_about(program, ["wide:arg2"], public=["wide:arg3"])


def test_public_marks_and_marks_on_return_are_held_to_the_declaration_too(vestigia, tmp_path):
    marks = ["--secret", "count:arg1[2]", "--public", "sign:arg2[1]@return"]
    done = vestigia("run", *marks, "--", compiled(tmp_path, "gcc", "-g"))
    assert (done.status, "--public sign:arg2[1]@return is ambiguous" in done.out) == (3, True)


def test_a_result_that_just_fits_its_registers_shifts_nothing(tmp_path):
    source = """
        typedef struct { long low, high; } Pair;
        Pair fits(const char *key, const char *label) { return (Pair){*key, *label}; }
        long shifted(Pair pair, __int128 wide, long last) { return pair.low + wide + last; }
        long late(double width, __int128 wide) { return width + wide; }
        int main(void) {}
    """
    program = compiled(tmp_path, "gcc", "-g", source=source)
    assert complaint_about(program, ["fits:arg2[1]"]) is None
    assert "(last) is passed as word 5" in complaint_about(program, ["shifted:arg3"])
    assert "(wide) is passed as word 1" in complaint_about(program, ["late:arg2"])


def test_rust_passes_slices_in_two_words_and_large_arrays_by_reference(tmp_path):
    (tmp_path / "program.rs").write_text("""
        use std::hint::black_box;
        #[inline(never)] pub fn mac(message: &[u8], key: &[u8]) -> [u8; 32] { [message[0] ^ key[0]; 32] }
        #[inline(never)] pub fn mix(state: [u8; 32], key: &u8) -> u8 { state[*key as usize & 31] }
        fn main() { black_box((mac as fn(&[u8], &[u8]) -> _, mix as fn(_, &u8) -> _)); }
    """)
    subprocess.run(["rustc", "-O", "-g", "program.rs"], cwd=tmp_path, check=True)
    assert "(key) is passed as word 4" in complaint_about(tmp_path / "program", ["program::mac:arg2[32]"])
    assert complaint_about(tmp_path / "program", ["program::mix:arg2[1]"]) is None


def test_a_callers_prototype_says_nothing_of_inlining(tmp_path):
    (tmp_path / "library.c").write_text("int use(const char *key) { return *key; }")
    subprocess.run(["gcc", "-O2", "-c", "library.c"], cwd=tmp_path, check=True)
    source = "int use(const char *key); int main(int n, char **v) { return use(*v) + 1; }"
    assert not declared(compiled(tmp_path, "gcc", "-g", "library.o", source=source), "use").is_defined


def test_static_functions_of_one_name_each_have_their_own_declaration(tmp_path):
    unit = "static int use({}) {{ return *key; }} void *{} = use;"
    (tmp_path / "other.c").write_text(unit.format("double width, const char *key", "other"))
    program = compiled(tmp_path, "gcc", "-g", "other.c", source=unit.format("const char *key", "own") + "int main() {}")
    both = [declaration_of(program, name, address) for address, _, name in symbols_of(program).matching("use")]
    assert sorted(len(each.parameters) for each in both) == [1, 2]


def test_an_indirect_function_of_the_same_name_is_a_missed_call(vestigia, tmp_path):
    source = """
        #include <string.h>
        static __attribute__((noipa)) size_t own(const char *key) __asm__("strnlen");
        static size_t own(const char *key) { return *key; }
        volatile size_t sink;
        int main(void) { char key[2] = "k"; sink = own(key); }
    """
    done = vestigia("run", "--secret", "strnlen:arg1[1]", "--", compiled(tmp_path, "gcc", "-g", source=source))
    assert (done.status, "missed a call: strnlen is an indirect function" in done.out) == (3, True), done.out
