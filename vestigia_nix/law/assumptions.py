"""What a pass takes for granted about the machine, the compiler and the library, for this law."""

from vestigia_nix.law.front.clang import Build
from vestigia_nix.law.front.program import Program

_OF_FUNCTIONS = {
    (
        "time",
        "gettimeofday",
        "clock_gettime",
        "timespec_get",
        "clock",
    ): "clocks work, and read from 0 up to 2^40 s (2^31 s on 32 bits)",
    ("getrandom", "getentropy"): "the system gives random bytes when asked",
    ("toupper", "tolower", "__ctype_b_loc", "strerror"): 'the locale is "C", and the texts of errors do not matter',
}


def assumptions(program: Program, build: Build) -> list[str]:
    dialects = [module.unit.dialect for module in program.modules if not module.is_runtime]
    char = "unsigned" if program.law.unit.dialect.unsigned_char else "signed"
    found = [f"{program.target.data_model}, little-endian, char is {char}", "clang's macros and order of evaluation"]
    found.append("threads start" if program.has_threads else "one thread")
    found.append("runs need not end")
    if any(dialect.wraps for dialect in dialects):
        everywhere = all(dialect.wraps for dialect in dialects)
        found.append("signed overflow wraps" if everywhere else "signed overflow wraps in the files that are built so")
    else:
        found.append("signed overflow is a failure")
    if program.sv_comp:
        found.append("abort() ends a run and allocations succeed, as in SV-COMP")
    found += [text for names, text in _OF_FUNCTIONS.items() if program.undefined.keys() & set(names)]
    if build.unknown_flags:
        found.append(f"the flags that clang lacks change nothing: {' '.join(sorted(build.unknown_flags))}")
    return found
