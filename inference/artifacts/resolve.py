"""From what a submitter typed to a pinned source that lists only the files needed."""

import json
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from inference.artifacts.folder import ModelFolder, is_folder
from inference.artifacts.hub import HubRepo
from inference.artifacts.source import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    Origin,
    Source,
    SourceFile,
    read,
)
from inference.errors import PermanentError

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
VOCABULARY_FILES = (
    "tokenizer.json",
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
    "tekken.json",
    "vocab.json",
    "vocab.txt",
)
SUPPORT_FILES = (
    "config.json",
    "generation_config.json",
    "quantize_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "merges.txt",
    *VOCABULARY_FILES,
)
PICKLE_SUFFIXES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")
ONLY_PICKLES = "The weights are only pickles, which can run code; convert them to safetensors."
MAX_JSON_BYTES = 32 << 20
MAX_WEIGHT_FILES = 1000
MAX_NAMES_SHOWN = 30


def resolve(
    repo: str,
    *,
    revision: str | None = None,
    token: str | None = None,
    gguf_file: str | None = None,
    allow_folder: bool = False,
) -> Source:
    """Succeeds only if `token` may read the weights, so call it even for a stored model."""
    gguf_file = gguf_file or None
    if not is_folder(repo):
        hub = HubRepo(repo, revision or "main", token)
        files = _needed_files(hub, hub.pin(), gguf_file)
        return Source(repo=repo, revision=hub.revision, files=files, gguf_file=gguf_file)
    if not allow_folder:
        raise PermanentError("Only operators may submit a folder; name a hub repo instead.")
    folder = ModelFolder(repo)
    files = _needed_files(folder, folder.names(gguf_file), gguf_file)
    state = folder.revision(file.name for file in files)
    return Source(repo=str(folder.path), revision=state, files=files, gguf_file=gguf_file)


def open_origin(source: Source, token: str | None) -> Origin:
    if not is_folder(source.repo):
        return HubRepo(source.repo, source.revision, token)
    folder = ModelFolder(source.repo)
    if folder.revision(file.name for file in source.files) != source.revision:
        raise PermanentError("The model's folder changed after it was submitted; submit it again.")
    return folder


def read_json(origin: Origin, file: SourceFile) -> dict[str, Any]:
    if file.size > MAX_JSON_BYTES:
        raise PermanentError(
            f"{file.name} is over {MAX_JSON_BYTES >> 20} MB; save the model again."
        )
    try:
        content = json.loads(read(origin, file, 0, file.size))
    except (ValueError, RecursionError) as error:
        raise PermanentError(f"{file.name} is not valid JSON ({error}); fix that file.") from None
    if not isinstance(content, dict):
        raise PermanentError(f"{file.name} is not a JSON object; fix that file.")
    return content


def check_name(name: str) -> None:
    if {"", ".", ".."} & set(name.split("/")) or "\\" in name or not name.isprintable():
        raise PermanentError(
            f"The file name {name!r} could lead out of the model's folder; rename it."
        )


def _needed_files(
    origin: Origin, names: Collection[str], gguf_file: str | None
) -> tuple[SourceFile, ...]:
    if gguf_file:
        needed = _gguf_parts(names, gguf_file)
    elif ADAPTER_CONFIG in names and not _has_whole_model(names):
        needed = _adapter_files(names)
    else:
        needed = _safetensors(origin, names) + _support_files(names)
    if len(needed) > MAX_WEIGHT_FILES:
        raise PermanentError(
            f"The model has over {MAX_WEIGHT_FILES} files; save it in fewer shards."
        )
    for name in needed:
        check_name(name)
        if name not in names:
            raise PermanentError(f"{name!r} is part of the weights but is missing; upload it.")
    with ThreadPoolExecutor(8) as pool:
        return tuple(pool.map(origin.describe, needed))


def _gguf_parts(names: Collection[str], gguf_file: str) -> list[str]:
    check_name(gguf_file)
    present = _gguf_names(names)
    if not present:
        raise PermanentError("The repo holds no GGUF file; submit it with the type basic.")
    if gguf_file not in present:
        raise PermanentError(
            f"There is no {gguf_file!r}; set gguf_file to one of {_listed(present)}."
        )
    split = re.fullmatch(r"(.*)-(\d{5})-of-(\d{5})\.gguf", gguf_file)
    if not split:
        return [gguf_file]
    stem, _, count = split.groups()
    parts = [f"{stem}-{part:05}-of-{count}.gguf" for part in range(1, max(int(count), 1) + 1)]
    if gguf_file != parts[0]:
        raise PermanentError(
            f"{gguf_file!r} is a later part of a model; set gguf_file to {parts[0]}."
        )
    return parts


def _has_whole_model(names: Collection[str]) -> bool:
    """As a repo has when its adapter was merged and left beside the result."""
    return "config.json" in names and (WEIGHTS in names or WEIGHTS_INDEX in names)


def _adapter_files(names: Collection[str]) -> list[str]:
    if ADAPTER_WEIGHTS not in names:
        if "adapter_model.bin" in names or "adapter_model.pt" in names:
            raise PermanentError(ONLY_PICKLES)
        raise PermanentError(f"The adapter has no {ADAPTER_WEIGHTS}; save it with save_pretrained.")
    templates = [name for name in ("chat_template.jinja", "tokenizer_config.json") if name in names]
    return [ADAPTER_CONFIG, ADAPTER_WEIGHTS, *templates]


def _safetensors(origin: Origin, names: Collection[str]) -> list[str]:
    if WEIGHTS in names:
        return [WEIGHTS]
    if WEIGHTS_INDEX not in names:
        raise PermanentError(_why_no_weights(names))
    weight_map = read_json(origin, origin.describe(WEIGHTS_INDEX)).get("weight_map")
    shards = sorted(set(map(str, weight_map.values()))) if isinstance(weight_map, dict) else []
    if not shards or not all(shard.endswith(".safetensors") for shard in shards):
        raise PermanentError(
            f"{WEIGHTS_INDEX} must list only safetensors files; save the model again."
        )
    return [*shards, WEIGHTS_INDEX]


def _support_files(names: Collection[str]) -> list[str]:
    if "config.json" not in names:
        raise PermanentError("The model has no config.json; upload it beside the weights.")
    if not any(name in names for name in VOCABULARY_FILES):
        raise PermanentError(
            "The model has no tokenizer; upload tokenizer.json beside the weights."
        )
    return [name for name in SUPPORT_FILES if name in names]


def _why_no_weights(names: Collection[str]) -> str:
    if ADAPTER_WEIGHTS in names:
        return f"The adapter has no {ADAPTER_CONFIG}; upload it beside the weights."
    if present := _gguf_names(names):
        return (
            "The weights are in GGUF format; submit the type gguf, with gguf_file set to one of"
            f" {_listed(present)}."
        )
    if any(name.endswith(PICKLE_SUFFIXES) for name in names):
        return ONLY_PICKLES
    return f"There is no {WEIGHTS} at the top level; save the model with save_pretrained."


def _gguf_names(names: Collection[str]) -> list[str]:
    return sorted(name for name in names if name.endswith(".gguf"))


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
