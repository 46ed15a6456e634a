"""Reading users' files, and writing files without harm to what is there."""

import atexit
import os
import re
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

from vestigia_nix.errors import Refused

INCLUDE_DIR = Path(__file__).resolve().parent / "include"

inputs: set[Path] = set()  # Every file that this run has read, or had a tool read. No output may replace one.


def read_bytes(path: Path, *, limit: int) -> bytes:
    inputs.add(path)
    with path.open("rb") as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        raise Refused(f"{path} is larger than the limit of {limit:,} bytes")
    return content


def read_text(path: Path, *, limit: int) -> str:
    """UTF-8 text without its byte-order mark, with every line end as a newline."""
    try:
        text = read_bytes(path, limit=limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or a log that we were started with, any of which is only ever added to."""
    if not path.exists():
        return False
    return not path.is_file() or bool(re.match(r"/proc/\w+/fd/", str(path))) or _descriptor_of(path) is not None


def _descriptor_of(path: Path) -> int | None:
    """One that was inherited open for writing to this file, as by `>>log`."""
    wanted = path.stat()
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # That of the listing itself is closed by now.
            number, is_for_writing = int(link.name), link.lstat().st_mode & stat.S_IWUSR
            if is_for_writing and os.get_inheritable(number) and os.path.samestat(os.fstat(number), wanted):
                return number
    return None


def replace(path: Path, content: bytes) -> None:
    """A failed write leaves the old file. The new one has the old one's owner and mode."""
    try:
        if is_stream(path):
            descriptor = _descriptor_of(path)  # Writing through it keeps the order with the log's other lines.
            with path.open("ab") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif path.exists() and not _can_be_made_anew(path.resolve()):
            _overwrite(path, content)
        else:
            _rename_into_place(path.resolve(), content)
    except BrokenPipeError:
        pass  # The reader has seen enough, and the exit status must still be the verdict's.
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror}") from None


def _can_be_made_anew(path: Path) -> bool:
    old, folder = path.stat(), path.parent.stat()
    is_ours = (old.st_uid, old.st_gid) == (os.geteuid(), os.getegid())
    return is_ours and old.st_dev == folder.st_dev and os.access(path.parent, os.W_OK)


def _overwrite(path: Path, content: bytes) -> None:
    with path.open("r+b") as stream:
        if content:
            os.posix_fallocate(stream.fileno(), 0, len(content))  # A full disk shows before anything is lost.
        stream.write(content)
        stream.truncate()


def _rename_into_place(target: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one."""
    draft = target.with_name(f".vestigia-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            stream.write(content)
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


@cache
def cache_dir() -> Path:
    """A folder that exists and can be written. Without a home for it, it lasts for this run only."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vestigia-nix"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    import shutil
    import tempfile

    scratch = tempfile.mkdtemp(prefix="vestigia-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)
