"""The CPUs of riscv64, after Linux's hwprobe.rst."""

from vestigia_nix.constant_time.cpu.family import AT_HWCAP, Family, Feature, Model, bits_of_word, word_of

_HWPROBE = 258  # The system call. Its keys are the details.
_letters, _extensions = word_of((AT_HWCAP, 0)), word_of((_HWPROBE, 4))
_IMAFDC = _letters(*(ord(letter) - ord("a") for letter in "imafdc")).value
_IDENTITY = {(AT_HWCAP, 0): (_IMAFDC,), (_HWPROBE, 3): (1,), (_HWPROBE, 4): (_extensions(0, 1).value,)}

# Each stands for the extensions that libraries use with it.
_FEATURES = {
    "v": Feature(
        [_letters(21), _extensions(2)],
        instructions=".{25}1.10111|.{17}(?:000|101|11.).{5}0.00111|11000010001.{14}1110011",  # Or reads their length.
    ),
    "zvkned": Feature(
        [_extensions(21), _extensions(*range(17, 21), *range(22, 27))], "v", linux="zvkned zvbb zvbc zvkg"
    ),
    "zbb": Feature([_extensions(4), _extensions(3, 5, 7)], None, "(?!0000001).{25}0.1.011", linux="zba zbb zbc zbs"),
    "zknd": Feature([_extensions(11), _extensions(8, 9, 10, *range(12, 17))], "zbb", linux="zbkb zbkc zknd zkne zknh"),
}

RISCV64 = Family(
    features=_FEATURES,
    models={"max": Model(frozenset(_FEATURES), _IDENTITY)},
    identity_in=lambda _: _IDENTITY,
    as_text=bits_of_word,
    cpuinfo=lambda names: (
        f"hart\t\t: 0\nisa\t\t: rv64imafdc{''.join(each if len(each) == 1 else f'_{each}' for each in names)}\n"
    ),
)
