"""Where a model's files stay between deployments."""

import re
from pathlib import Path
from typing import Protocol

from inference.artifacts.disk import folder_size, remove_folder, writing_to
from inference.artifacts.source import Progress, no_progress
from inference.errors import RetryableError


class Store(Protocol):
    """Every call may be repeated. A model is stored whole or not at all."""

    def has(self, key: str) -> bool: ...

    def put(self, key: str, folder: Path, progress: Progress = no_progress) -> None:
        """Takes `folder` over: it is gone afterwards."""

    def uri(self, key: str) -> str: ...

    def local_folder(self, key: str, progress: Progress = no_progress) -> Path:
        """The files on this machine, downloaded first if need be."""

    def delete(self, key: str) -> None: ...

    def clear_cache(self, key: str) -> None:
        """Deletes this machine's copy of a model that is stored elsewhere."""


def checked_key(key: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", key):
        raise ValueError(f"{key!r} is not an artifact key")
    return key


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def path(self, key: str) -> Path:
        return self.root / checked_key(key)

    def has(self, key: str) -> bool:
        return self.path(key).is_dir()

    def put(self, key: str, folder: Path, progress: Progress = no_progress) -> None:
        """A rename, so `folder` must be on the store's disk."""
        with writing_to(self.path(key)):
            if self.has(key):
                remove_folder(folder)
            else:
                folder.rename(self.path(key))
        size = folder_size(self.path(key))
        progress(size, size)

    def uri(self, key: str) -> str:
        return self.path(key).as_uri()

    def local_folder(self, key: str, progress: Progress = no_progress) -> Path:
        if not self.has(key):
            raise RetryableError("The model's files are not in the store.")
        return self.path(key)

    def delete(self, key: str) -> None:
        # Renamed first, so that a crash cannot leave half a model that looks stored.
        doomed = self.root / f".{checked_key(key)}.deleting"
        with writing_to(self.path(key)):
            remove_folder(doomed)
            if self.has(key):
                self.path(key).rename(doomed)
                remove_folder(doomed)

    def clear_cache(self, key: str) -> None:
        """The stored files are the only copy."""
