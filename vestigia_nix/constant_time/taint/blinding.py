"""Hides debug information from a valgrind that gives up on it, as 3.19 does on clang's DWARF 5.

Source lines come from the original file, so nothing is lost.
"""

import os
import re
import shutil
from pathlib import Path

from vestigia_nix.constant_time.harness import Harness

_UNREADABLE = re.compile(r'Valgrind: +"(.+)"\n.*\n.*debuginfo reader: Possibly corrupted')


class Blinding:
    def __init__(self, harness: Harness, folder: Path) -> None:
        self._harness, self._folder = harness, folder
        self._library_path = [str(folder)]
        self.originals: dict[Path, Path] = {}  # By their copies.

    @property
    def program(self) -> Path:
        copies = (copy for copy, original in self.originals.items() if original == self._harness.path)
        return next(copies, self._harness.path)

    @property
    def environment(self) -> dict[str, str]:
        given = self._harness.environment
        folders = filter(None, [self._library_path[0], given.get("LD_LIBRARY_PATH"), *self._library_path[1:]])
        return given | {"LD_LIBRARY_PATH": ":".join(folders)} if self.originals else given

    @staticmethod
    def unreadable_in(log: str) -> Path | None:
        found = _UNREADABLE.search(log)
        return Path(found[1]) if found else None

    def add(self, original: Path) -> bool:
        """False if there is a copy already, which means that the loader does not take it."""
        from elftools.elf.elffile import ELFFile

        if original in self.originals or original in self.originals.values():
            return False
        with ELFFile.load_from_path(os.fspath(original)) as elf:
            tags = [tag for section in elf.iter_sections("SHT_DYNAMIC") for tag in section.iter_tags()]
            names = elf.get_section(elf.get_shstrndx())["sh_offset"]
            hidden = (".debug_info", ".gnu_debuglink", ".note.gnu.build-id")
            places = [names + section["sh_name"] for section in elf.iter_sections() if section.name in hidden]
        for tag in tags:  # The copy is elsewhere, so it would not find what lies beside the original.
            for folder in getattr(tag, "runpath", getattr(tag, "rpath", "")).split(":"):
                if "ORIGIN" in folder:
                    self._library_path.append(re.sub(r"\$\{?ORIGIN\}?", lambda _: str(original.parent), folder))
        self._folder.mkdir(exist_ok=True)
        copy = self._folder / next((tag.soname for tag in tags if hasattr(tag, "soname")), original.name)
        shutil.copyfile(original, copy)
        copy.chmod(0o700)
        with copy.open("r+b") as stream:
            for place in places:
                stream.seek(place)
                stream.write(b"_")
        self.originals[copy] = original
        return True
