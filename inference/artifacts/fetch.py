"""Copies a source's files into a folder of the arena's own."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inference.artifacts.disk import require_space, sha256_of, writing_to
from inference.artifacts.inspection.pretrained import chat_template_of
from inference.artifacts.resolve import MAX_JSON_BYTES, check_name, open_origin
from inference.artifacts.source import Origin, Progress, Source, SourceFile, no_progress
from inference.errors import RetryableError


def fetch(
    source: Source, folder: Path, *, token: str | None = None, progress: Progress = no_progress
) -> None:
    """Goes on from the byte at which an earlier call stopped.

    Deleting `folder` undoes it all: the source and the hub cache are only read.
    """
    origin = open_origin(source, token)
    with writing_to(folder):
        for file in source.files:
            check_name(file.name)
            _link_if_cached(origin, file, folder / file.name)
        missing = [file for file in source.files if not (folder / file.name).exists()]
        done = source.size - sum(file.size - _resumable_bytes(file, folder) for file in missing)
        require_space(folder, source.size - done)
        progress(done, source.size)
        for file in missing:
            for length in _download(origin, file, folder):
                done += length
                progress(done, source.size)
        for file in source.files:
            if file.name.endswith(".json") and file.size <= MAX_JSON_BYTES:
                _make_plain_utf8(folder / file.name)
        _spell_out_template(source, origin, folder)


def _spell_out_template(source: Source, origin: Origin, folder: Path) -> None:
    """Only an image processor reads chat_template.json. Every tokenizer reads this file."""
    target = folder / "chat_template.jinja"
    if "chat_template.json" in source and not target.exists():
        _partial(target).write_text(chat_template_of(source, origin), "utf-8", errors="replace")
        _partial(target).replace(target)


def _make_plain_utf8(path: Path) -> None:
    """Engines cannot read JSON as Windows saves it: in UTF-16, or with a byte order mark."""
    content = path.read_bytes()
    if (encoding := json.detect_encoding(content)) != "utf-8":
        # A new file, since this one may be linked to the hub cache.
        _partial(path).write_bytes(content.decode(encoding, errors="replace").encode())
        _partial(path).replace(path)


def _partial(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def _resumable_bytes(file: SourceFile, folder: Path) -> int:
    partial = _partial(folder / file.name)
    return partial.stat().st_size if partial.exists() else 0


def _link_if_cached(origin: Origin, file: SourceFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists() and (cached := origin.cached(file)):
        with suppress(OSError):  # On another disk, so it is downloaded.
            target.hardlink_to(cached)
            _partial(target).unlink(missing_ok=True)


def _download(origin: Origin, file: SourceFile, folder: Path) -> Iterator[int]:
    """Yields the length of each piece written. The file gets its name only once it is whole."""
    partial = _partial(folder / file.name)
    with partial.open("ab") as output:
        for chunk in origin.stream(file.name, output.tell(), file.size):
            yield output.write(chunk)
        output.flush()
        os.fsync(output.fileno())
    if partial.stat().st_size != file.size or (file.sha256 and sha256_of(partial) != file.sha256):
        partial.unlink()
        raise RetryableError(f"{file.name} arrived damaged.")
    partial.replace(folder / file.name)
