"""Reading users' files, and replacing outputs atomically."""

import os
from pathlib import Path

from vestigia_nix.errors import Refused

INCLUDE_DIR = Path(__file__).resolve().parent / "include"


def read_bytes(path: Path, *, limit: int) -> bytes:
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


def replace(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, and a failed write leaves the old one."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be renamed over.
        path.write_bytes(content)
        return
    target = path.resolve()
    draft = target.with_name(f".vestigia-{os.urandom(6).hex()}")
    try:
        draft.write_bytes(content)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vestigia-nix"
