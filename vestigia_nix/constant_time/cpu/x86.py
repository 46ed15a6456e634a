"""The CPUs of x86, after volume 2 of Intel's manual."""

import struct

from vestigia_nix.constant_time.cpu.family import ANY_DETAIL, Answers, Family, Feature, Model, features, word_of

_VENDOR, _BASIC, _EXTENDED = (0, ANY_DETAIL), (1, ANY_DETAIL), (0x80000001, ANY_DETAIL)
_ecx_1, _edx_1, _ecx_extended = word_of(_BASIC, 2), word_of(_BASIC, 3), word_of(_EXTENDED, 2)
_ebx_7, _ecx_7, _eax_7_1 = word_of((7, 0), 1), word_of((7, 0), 2), word_of((7, 1), 0)
_registers = word_of((13, 0), 0)  # The kinds that `xsave` saves. `xgetbv` gives the same.

_PREFIXES = "(?:2e|3e|26|36|6[4-7]|f[23]|4.)*"
_VEX_0F38, _VEX_0F3A = _PREFIXES + "c4.2", _PREFIXES + "c4.3"
_WIDE = ".[5d]"  # VEX's last byte, for 256 bits and the prefix 66.

# fmt: off
_FEATURES = {
    # Each stands for the subsets that came with it: F, DQ, CD, BW and VL; then IFMA, VBMI, VBMI2, VNNI, BITALG, POPCNT.
    "avx512ifma": Feature([_ebx_7(21), _ecx_7(1, 6, 11, 12, 14)], "avx512f", is_emulated=False,
                          linux="avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg avx512_vpopcntdq"),
    "avx512f": Feature(
        [_ebx_7(16), _ebx_7(17, 28, 30, 31), _registers(5, 6, 7)], "avx2",
        _PREFIXES + "(?:62|(?:c5..|c4.1..)(?:4[1-7ab]|9[0-389])|c4.3..3[0-3])", is_emulated=False,  # EVEX, or on masks.
        linux="avx512f avx512dq avx512cd avx512bw avx512vl",
    ),
    "gfni": Feature([_ecx_7(8)], "sse4.2", _PREFIXES + "(?:(?:0f38|c4.2..)cf|(?:0f3a|c4.3..)c[ef])", is_emulated=False),
    "avx-vnni": Feature([_eax_7_1(4)], "avx2", _VEX_0F38 + "..5[0-3]", is_emulated=False, linux="avx_vnni"),
    "avx-ifma": Feature([_eax_7_1(23)], "avx2", _VEX_0F38 + "..b[45]", is_emulated=False, linux="avx_ifma"),
    "sha512": Feature([_eax_7_1(0)], "avx2", _VEX_0F38 + "..c[b-d]", is_emulated=False),
    "sm4": Feature([_eax_7_1(2)], "avx2", _VEX_0F38 + ".[2367abef]da", is_emulated=False),
    "sm3": Feature([_eax_7_1(1)], "avx2", f"{_VEX_0F38}..da|{_VEX_0F3A}..de", is_emulated=False),
    "vpclmulqdq": Feature([_ecx_7(10)], "vaes", _VEX_0F3A + _WIDE + "44"),
    "vaes": Feature([_ecx_7(9)], "avx2", _VEX_0F38 + _WIDE + "d[c-f]"),
    "bmi1": Feature([_ebx_7(3)], None, _VEX_0F38 + ".[08]f[237]"),
    "bmi2": Feature([_ebx_7(8)], "bmi1", f"{_VEX_0F38}..f[5-7]|{_VEX_0F3A}..f0"),
    "f16c": Feature([_ecx_1(29)], "avx", f"{_VEX_0F38}..13|{_VEX_0F3A}..1d"),
    "avx": Feature([_ecx_1(28), _ecx_1(26, 27), _registers(2)], "sse4.2", _PREFIXES + "c[45]"),
    "avx2": Feature([_ebx_7(5)], "avx"),
    "fma": Feature([_ecx_1(12)], "avx"),
    "sha": Feature([_ebx_7(29)], "ssse3", _PREFIXES + "0f(?:38c[89a-d]|3acc)", linux="sha_ni"),
    "aes": Feature([_ecx_1(25)], "ssse3", _PREFIXES + "0f(?:38d[b-f]|3adf)"),
    "pclmulqdq": Feature([_ecx_1(1)], "ssse3", _PREFIXES + "0f3a44"),
    "adx": Feature([_ebx_7(19)], None, _PREFIXES + "0f38f6"),
    "movbe": Feature([_ecx_1(22)], None, "(?:6[4-7]|4.)*0f38f[01]"),
    "sse4.2": Feature([_ecx_1(20)], "sse4.1", _PREFIXES + "0f(?:38(?:37|f[01])|3a6[0-3])", linux="sse4_2"),
    "sse4.1": Feature([_ecx_1(19)], "ssse3", _PREFIXES + "0f3[8a]", linux="sse4_1"),
    "popcnt": Feature([_ecx_1(23)], None, _PREFIXES + "0fb8"),
    "rdrand": Feature([_ecx_1(30)], None, _PREFIXES + "0fc7f[0-7]"),
    "rdseed": Feature([_ebx_7(18)], None, _PREFIXES + "0fc7f[89a-f]"),
    "lzcnt": Feature([_ecx_extended(5)], linux="abm"),
    "ssse3": Feature([_ecx_1(9)], "sse3"),
    "sse3": Feature([_ecx_1(0), _ecx_1(13), _ecx_extended(0)], "sse2", linux="pni cx16 lahf_lm"),
    "sse2": Feature([_edx_1(26)]),
}
# fmt: on


def _cache(level: int, kind: int, kibibytes: int) -> tuple[int, ...]:
    """As leaf 4 describes one with 8 ways, and lines of 64 bytes."""
    return (1 << 8 | level << 5 | kind, 7 << 22 | 63, kibibytes * 2 - 1, 0)


def _identity(vendor: bytes, signature: int) -> Answers:
    ebx, edx, ecx = struct.unpack("<3I", vendor)
    return {
        _VENDOR: (13, ebx, ecx, edx),
        _BASIC: (signature, 8 << 8, 0, _edx_1(0, 4, 8, 15, 19, 23, 24, 25).value),  # From x87 to SSE.
        (2, ANY_DETAIL): (0xFF01, 0, 0, 0),  # It refers to leaf 4.
        (4, 0): _cache(1, 1, 32),
        (4, 1): _cache(1, 2, 32),
        (4, 2): _cache(2, 3, 512),
        (4, 3): _cache(3, 3, 16384),
        (7, 0): (1, 0, 0, 0),
        (13, 0): (_registers(0, 1).value, 0xB00, 0xB00, 0),  # Room for all that either instrument saves.
        (13, 2): (256, 576, 0, 0),
        (0x80000000, ANY_DETAIL): (0x80000008, ebx, ecx, edx),
        _EXTENDED: (0, 0, 0, 1 << 11 | 1 << 20 | 1 << 29),  # syscall, NX and long mode.
        (0x80000005, ANY_DETAIL): (0, 0, 32 << 24 | 0x80140, 32 << 24 | 0x80140),  # The same caches, as AMD tells them.
        (0x80000006, ANY_DETAIL): (0, 0, 512 << 16 | 0x6140, 32 << 18 | 0x6140),
        (0x80000008, ANY_DETAIL): (48 << 8 | 48, 0, 0, 0),
    }


def _identity_in(answers: Answers) -> Answers:
    _, ebx, ecx, edx = answers.get(_VENDOR, (0, 0, 0, 0))
    return _identity(struct.pack("<3I", ebx, edx, ecx), answers.get(_BASIC, (0,))[0])


_INTEL, _AMD = b"GenuineIntel", b"AuthenticAMD"
_CONROE = "sse2 sse3 ssse3"
_NEHALEM = f"{_CONROE} sse4.1 sse4.2 popcnt"
_WESTMERE = f"{_NEHALEM} aes pclmulqdq"
_HASWELL = f"{_WESTMERE} avx f16c rdrand avx2 fma bmi1 bmi2 lzcnt movbe"
_BROADWELL = f"{_HASWELL} adx rdseed"

X86_64 = Family(
    features=_FEATURES,
    models={
        "max": Model(frozenset(_FEATURES), _identity(_INTEL, 0x806F8)),
        "Skylake-Server": Model(features(_BROADWELL, "avx512f"), _identity(_INTEL, 0x50654)),
        "Broadwell": Model(features(_BROADWELL), _identity(_INTEL, 0x306D2)),
        "Haswell": Model(features(_HASWELL), _identity(_INTEL, 0x306C4)),
        "SandyBridge": Model(features(_WESTMERE, "avx"), _identity(_INTEL, 0x206A1)),
        "Denverton": Model(features(_WESTMERE, "sha movbe rdrand rdseed"), _identity(_INTEL, 0x506F1)),
        "Westmere": Model(features(_WESTMERE), _identity(_INTEL, 0x206C1)),
        "Nehalem": Model(features(_NEHALEM), _identity(_INTEL, 0x106A3)),
        "Conroe": Model(features(_CONROE), _identity(_INTEL, 0x6F3)),
        "EPYC-Milan-v2": Model(features(_BROADWELL, "sha vaes vpclmulqdq"), _identity(_AMD, 0xA00F11)),
        "EPYC": Model(features(_BROADWELL, "sha"), _identity(_AMD, 0x800F12)),
        "Opteron_G1": Model(features("sse2 sse3"), _identity(_AMD, 0xF61)),
    },
    identity_in=_identity_in,
    as_text=bytes.hex,
    cpuinfo=lambda names: f"flags\t\t: fpu tsc cx8 cmov clflush mmx fxsr sse lm {' '.join(names)}\n",
    hidden_from_glibc=("AVX512F", "AVX512CD", "AVX512DQ", "AVX512BW", "AVX512VL"),
)

# In 32-bit code, VEX decodes little beyond SSSE3, so glibc must not either.
I686 = X86_64._replace(hidden_from_glibc=(*X86_64.hidden_from_glibc, "SSE4_1", "SSE4_2", "AVX", "AVX2", "FMA"))
