"""The CPUs of Arm, after Linux's elf_hwcaps.rst and Arm's reference manual."""

from vestigia_nix.constant_time.cpu.family import (
    AT_HWCAP,
    AT_HWCAP2,
    Answers,
    Family,
    Feature,
    Model,
    bits_of_word,
    features,
    word_of,
)

_hwcap, _hwcap2 = word_of((AT_HWCAP, 0)), word_of((AT_HWCAP2, 0))
# A field of these registers counts its features, so two features may add the same bit.
_MIDR, _PFR0 = (0xD5380000, 0), (0xD5380400, 0)
_pfr0, _zfr0, _isar0, _isar1 = (word_of((code, 0)) for code in (_PFR0[0], 0xD5380480, 0xD5380600, 0xD5380620))
_FLOATS, _READS_IDENTITY = 0, 11  # Bits of AT_HWCAP.

# fmt: off
_FEATURES = {
    "asimd": Feature([_hwcap(1)], linux="fp asimd"),
    "aes": Feature([_hwcap(3), _isar0(4)], "asimd", "010011100010100001..10"),
    "pmull": Feature([_hwcap(4), _isar0(4)], "aes", "0.001110111.....111000"),
    "sha1": Feature([_hwcap(5), _isar0(8)], "asimd", "01011110(?:000.....00..00|00101000000.10)"),
    "sha2": Feature([_hwcap(6), _isar0(12)], "sha1", "01011110(?:000.....01..00|00101000001010)"),
    "sha512": Feature([_hwcap(21), _isar0(12)], "sha2", "11001110(?:011.....1000(?:0.|10)|11000000100000)"),
    "sha3": Feature([_hwcap(17), _isar0(32)], "sha2", "11001110(?:00......0|011.....100011|100)"),
    "crc32": Feature([_hwcap(7), _isar0(16)], None, ".0011010110.....010"),
    "atomics": Feature([_hwcap(8), _isar0(21)]),
    "asimdrdm": Feature([_hwcap(12), _isar0(28)], "asimd"),
    "dit": Feature([_hwcap(24), _pfr0(48)]),
    "sb": Feature([_hwcap(29), _isar1(36)]),
    "sm4": Feature([_hwcap(19), _isar0(40)], "asimd", "11001110(?:011.....110010|11000000100001)"),
    "sm3": Feature([_hwcap(18), _isar0(36)], "asimd", "1100111001"),
    "asimddp": Feature([_hwcap(20), _isar0(44)], "asimd", "0..0111(?:0100.....100101|110......1110.0)"),
    "i8mm": Feature([_hwcap2(13), _isar1(52)], "asimd", "0..0111(?:0100.....(?:1010|10011)|1.0......1111.0)"),
    "lrcpc": Feature([_hwcap(15), _isar1(20)], None, "..11100010111111110000"),
    "rng": Feature([_hwcap2(16), _isar0(60)], None, "11010101001110110010010000"),
    "sve": Feature([_hwcap(22), _pfr0(32)], "asimd", "...0010"),
    "sve2": Feature([_hwcap2(1), _hwcap2(4), _zfr0(0, 16)], "sve"),  # With its permutations of bits.
    "sveaes": Feature([_hwcap2(2), _hwcap2(3), _zfr0(5)], "sve2"),
    "svesha3": Feature([_hwcap2(5), _zfr0(32)], "sve2"),
    "svesm4": Feature([_hwcap2(6), _zfr0(40)], "sve2"),
}
# fmt: on


def _identity(midr: int) -> Answers:
    hwcap = _hwcap(_FLOATS, _READS_IDENTITY).value
    return {(AT_HWCAP, 0): (hwcap,), (AT_HWCAP2, 0): (0,), _MIDR: (midr,), _PFR0: (0x11,)}


_A53 = "asimd aes pmull sha1 sha2 crc32"


def _cpuinfo(names: list[str]) -> str:
    return f"Features\t: {' '.join(names)}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"


AARCH64 = Family(
    features=_FEATURES,
    models={
        "max": Model(frozenset(_FEATURES), _identity(0x410FD4F0)),  # A Neoverse V2.
        "neoverse-n1": Model(features(_A53, "atomics asimdrdm asimddp lrcpc"), _identity(0x414FD0C1)),
        "cortex-a72": Model(features(_A53), _identity(0x410FD083)),
        "cortex-a53": Model(features(_A53), _identity(0x410FD034)),
    },
    identity_in=lambda answers: _identity(answers.get(_MIDR, (0,))[0]),
    as_text=bits_of_word,
    cpuinfo=_cpuinfo,
    emulated_as="max,sve-default-vector-length=16",  # Taint's vectors have 128 bits.
)


def _simd_32(u_bit: str, second_byte: str, second_half: str) -> str:
    """An instruction of Advanced SIMD, in A32 or in Thumb, which stores its two halves in the other order."""
    return f"1111001{u_bit}{second_byte}{second_half}|{second_half}111{u_bit}1111{second_byte}"


_FEATURES_32 = {
    "neon": Feature([_hwcap(12), _hwcap(19)]),  # With 32 registers.
    "vfpv4": Feature([_hwcap(16)]),
    "idiv": Feature([_hwcap(17, 18)], linux="idiva idivt"),
    "aes": Feature([_hwcap2(0)], "neon", _simd_32("1", "1.11..00", "....0011...0....")),
    "pmull": Feature([_hwcap2(1)], "aes", _simd_32("0", "1.10....", "....1110.0.0....")),
    "sha1": Feature([_hwcap2(2)], "neon", _simd_32("0", "0.......", "....1100.1.0....")),
    "sha2": Feature([_hwcap2(3)], "sha1", _simd_32("1", "0.......", "....1100.1.0....")),
    "crc32": Feature([_hwcap2(4)], None, "111000010..0.{8}00.00100|1111....10.{6}11111010110"),  # A32, or Thumb.
}
_ARMV7 = {(AT_HWCAP, 0): (_hwcap(1, 2, 4, 6, 7, 13, 15).value,), (AT_HWCAP2, 0): (0,)}  # Up to VFPv3 and TLS.

ARM = Family(
    features=_FEATURES_32,
    models={
        "max": Model(frozenset(_FEATURES_32), _ARMV7),
        "cortex-a15": Model(features("neon vfpv4 idiv"), _ARMV7),
        "cortex-a9": Model(features("neon"), _ARMV7),
    },
    identity_in=lambda _: _ARMV7,
    as_text=bits_of_word,
    cpuinfo=_cpuinfo,
)
