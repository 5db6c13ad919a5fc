"""Small helpers for folders of model files."""

import errno
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from inference.errors import PermanentError, RetryableError

# A download must leave room for the database, which may be on the same disk.
SPARE_BYTES = 500_000_000


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_folder(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def require_space(folder: Path, needed_bytes: int) -> None:
    free = max(shutil.disk_usage(folder).free - SPARE_BYTES, 0)
    if needed_bytes > free:
        raise PermanentError(
            f"The model needs {format_bytes(needed_bytes)} of disk and {format_bytes(free)} is"
            " free; submit a smaller model, or ask an operator to make room."
        )


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Lets one process at a time fill `folder`. The lock file lies beside it."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RetryableError("The disk filled up while the model was being written.") from error
        raise
