"""Finds a model's tokenizer and chat template without its weights."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download

MAX_BYTES = {
    "tokenizer.json": 64 * 2**20,
    "tokenizer_config.json": 4 * 2**20,
    "special_tokens_map.json": 2**20,
    "chat_template.jinja": 2**20,
    "chat_template.json": 2**20,
}
MAX_CACHE_BYTES = 512 * 2**20
_FRESH_SECONDS = 300
_HUB_TIMEOUT_SECONDS = 10


class TokenizerUnavailable(Exception):
    pass


@dataclass(frozen=True)
class TokenizerFiles:
    tokenizer: Path
    chat_template: str | None
    special_tokens: dict[str, str]


def load_tokenizer(
    source: str | Path, revision: str | None, token: str | None, cache: Path | None = None
) -> TokenizerFiles:
    """A `Path` is a folder; a string is only ever a hub repo.

    Downloads go to `cache`, which is emptied whenever it is full, or else to the hub's own cache.
    """
    # A live preview asks at every keystroke, so outcomes are kept a while, failures included.
    question = (source, revision, token, cache, int(time.monotonic() / _FRESH_SECONDS))
    outcome = _load_recent(*question)
    if isinstance(outcome, TokenizerFiles) and not outcome.tokenizer.exists():
        _load_recent.cache_clear()
        outcome = _load_recent(*question)
    if isinstance(outcome, str):
        raise TokenizerUnavailable(outcome)
    return outcome


@lru_cache(maxsize=32)
def _load_recent(
    source: str | Path, revision: str | None, token: str | None, cache: Path | None, period: int
) -> TokenizerFiles | str:
    try:
        if isinstance(source, Path):
            return _read({name: source / name for name in MAX_BYTES if (source / name).is_file()})
        return _read(_download(source, revision, token, cache))
    except TokenizerUnavailable as error:
        return str(error)
    # The hub's client raises many kinds, and a stranger's JSON may have any shape.
    except Exception:
        return "the model's tokenizer files could not be fetched or read"


def _download(
    repo: str, revision: str | None, token: str | None, cache: Path | None
) -> dict[str, Path]:
    # Without a token of their own, a submitter must not borrow this machine's.
    credentials = token or False
    info = HfApi().model_info(
        repo,
        revision=revision or None,
        token=credentials,
        files_metadata=True,
        timeout=_HUB_TIMEOUT_SECONDS,
    )
    sizes = {
        file.rfilename: file.size for file in info.siblings or () if file.rfilename in MAX_BYTES
    }
    for name, size in sizes.items():
        _check_size(name, size or 0)
    if cache and _size_of(cache) > MAX_CACHE_BYTES:
        shutil.rmtree(cache, ignore_errors=True)
    return {
        name: Path(
            hf_hub_download(repo, name, revision=info.sha, token=credentials, cache_dir=cache)
        )
        for name in sizes
    }


def _size_of(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another download has finished meanwhile.
            total += path.lstat().st_size
    return total


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES[name]:
        raise TokenizerUnavailable(f"{name} is larger than {MAX_BYTES[name] // 2**20} MB")


def _read(paths: dict[str, Path]) -> TokenizerFiles:
    if "tokenizer.json" not in paths:
        raise TokenizerUnavailable("the model has no tokenizer.json")
    for name, path in paths.items():
        _check_size(name, path.stat().st_size)
    tokenizer = paths.pop("tokenizer.json")
    texts = {name: path.read_text(encoding="utf-8-sig") for name, path in paths.items()}
    config = _config(texts, "special_tokens_map.json")
    config |= _config(texts, "tokenizer_config.json")
    template = texts.get("chat_template.jinja") or config.get("chat_template")
    template = template or _config(texts, "chat_template.json").get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    return TokenizerFiles(tokenizer, template, _special_tokens(config))


def _config(texts: dict[str, str], name: str) -> dict[str, Any]:
    try:
        return json.loads(texts.get(name, "{}"))
    except json.JSONDecodeError as error:
        raise TokenizerUnavailable(f"{name} is not valid JSON at line {error.lineno}") from None


def _special_tokens(config: dict[str, Any]) -> dict[str, str]:
    tokens = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in config.items()
        if name.endswith("_token")
    }
    return {name: token for name, token in tokens.items() if isinstance(token, str)}
