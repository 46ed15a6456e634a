"""The architectures that a harness can have, under the names that options and reports use.

The instruments have their own records, in qemu-plugin/architectures.c and valgrind-tool/arch_*.c, and Nix has its own
in nix/internal/targets.nix.
"""

from typing import Literal, NamedTuple


class Architecture(NamedTuple):
    name: str
    elf_machine: str
    word_size: int  # In bytes.
    qemu: str  # The program that emulates it.
    valgrind: str  # valgrind's name for the platform.
    debian_triple: str  # The prefix of Debian's cross compiler, and the folder of its libraries.
    nixpkgs_triple: str
    capstone: tuple[str, ...]  # The names of its constants for the architecture, then for each mode.
    # Whether compilers may divide or multiply by a library routine, even for the integers that C has everywhere.
    has_software_arithmetic: bool = False
    # Whether it has Thumb, a second instruction set, which the lowest bit of a function's address selects.
    has_thumb: bool = False
    has_float_arguments: bool = True  # Whether they have registers of their own.
    aligns_pairs: bool = False  # Whether an argument of two words starts in an even register.
    large_arguments: Literal["by reference", "on the stack", "in words"] = "by reference"  # Those above two words.
    # In bytes. A larger structure is returned through a hidden first argument. None if that has its own register.
    largest_result_in_registers: int | None = 16

    def variable(self, purpose: str) -> str:
        """The environment variable that gives a path for this architecture, such as VESTIGIA_SYSROOT_ARM."""
        return f"VESTIGIA_{purpose}_{self.name.upper()}"


ARCHITECTURES = {
    each.name: each
    for each in (
        Architecture(
            name="x86_64",
            elf_machine="EM_X86_64",
            word_size=8,
            qemu="qemu-x86_64",
            valgrind="amd64-linux",
            debian_triple="x86_64-linux-gnu",
            nixpkgs_triple="x86_64-unknown-linux-gnu",
            capstone=("CS_ARCH_X86", "CS_MODE_64"),
            large_arguments="on the stack",
        ),
        Architecture(
            name="aarch64",
            elf_machine="EM_AARCH64",
            word_size=8,
            qemu="qemu-aarch64",
            valgrind="arm64-linux",
            debian_triple="aarch64-linux-gnu",
            nixpkgs_triple="aarch64-unknown-linux-gnu",
            capstone=("CS_ARCH_ARM64", "CS_MODE_ARM"),
            largest_result_in_registers=None,
            aligns_pairs=True,
        ),
        Architecture(
            name="i686",
            elf_machine="EM_386",
            word_size=4,
            qemu="qemu-i386",
            valgrind="x86-linux",
            debian_triple="i686-linux-gnu",
            nixpkgs_triple="i686-unknown-linux-gnu",
            capstone=("CS_ARCH_X86", "CS_MODE_32"),
            has_float_arguments=False,
            large_arguments="in words",
            largest_result_in_registers=0,
            has_software_arithmetic=True,
        ),
        Architecture(
            name="arm",
            elf_machine="EM_ARM",
            word_size=4,
            qemu="qemu-arm",
            valgrind="arm-linux",
            debian_triple="arm-linux-gnueabihf",
            nixpkgs_triple="armv7l-unknown-linux-gnueabihf",
            capstone=("CS_ARCH_ARM", "CS_MODE_V8"),
            has_software_arithmetic=True,
            has_thumb=True,
            large_arguments="in words",
            largest_result_in_registers=4,
            aligns_pairs=True,
        ),
        Architecture(
            name="riscv64",
            elf_machine="EM_RISCV",
            word_size=8,
            qemu="qemu-riscv64",
            valgrind="riscv64-linux",
            debian_triple="riscv64-linux-gnu",
            nixpkgs_triple="riscv64-unknown-linux-gnu",
            capstone=("CS_ARCH_RISCV", "CS_MODE_RISCV64", "CS_MODE_RISCVC"),
            has_software_arithmetic=True,
        ),
    )
}
