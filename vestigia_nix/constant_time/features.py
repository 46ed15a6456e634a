"""Names the CPU features by which cryptographic libraries choose their code."""

from collections.abc import Sequence

# x86_64: CPUID leaf 1's ecx and edx, then leaf 7's ebx and ecx. aarch64: AT_HWCAP, then AT_HWCAP2.
# fmt: off
_BITS = {
    "x86_64": (
        {"pclmulqdq": 1, "ssse3": 9, "fma": 12, "sse4.1": 19, "sse4.2": 20, "movbe": 22, "popcnt": 23, "aes": 25,
         "avx": 28, "rdrand": 30, "sse2": 32 + 26},
        {"bmi1": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "rdseed": 18, "adx": 19, "avx512ifma": 21, "sha": 29,
         "gfni": 32 + 8, "vaes": 32 + 9, "vpclmulqdq": 32 + 10},
    ),
    "aarch64": (
        {"asimd": 1, "aes": 3, "pmull": 4, "sha1": 5, "sha2": 6, "crc32": 7, "atomics": 8, "sha3": 17, "sm3": 18,
         "sm4": 19, "sha512": 21, "sve": 22, "dit": 24},
        {"sve2": 1, "sveaes": 2, "rng": 16},
    ),
}
# fmt: on


def feature_names(architecture: str, words: Sequence[int]) -> list[str]:
    pairs = zip(_BITS[architecture], words, strict=True)
    return sorted(name for bits, word in pairs for name, bit in bits.items() if word >> bit & 1)
