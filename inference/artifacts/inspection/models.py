"""Describes a model from its headers, so that a bad one is refused before it is downloaded."""

from inference.artifacts.inspection.gguf_header import describe_gguf
from inference.artifacts.inspection.pretrained import describe_pretrained
from inference.artifacts.model_info import ModelInfo, Task
from inference.artifacts.resolve import open_origin
from inference.artifacts.source import Source
from inference.errors import PermanentError


def inspect_model(source: Source, *, task: Task | None, token: str | None = None) -> ModelInfo:
    """Refuses a model that cannot do `task`. With None, as for a guard, either task will do."""
    if source.is_adapter:
        raise PermanentError(
            "This is an adapter, and a whole model is needed here; merge it into its own base."
        )
    describe = describe_gguf if source.gguf_file else describe_pretrained
    info = describe(source, open_origin(source, token))
    if task == "generate" and info.task != task:
        raise PermanentError(
            f"{info.architecture} is a classifier, not a text generator; submit a causal language"
            " model, or submit this one as a reward model or guard."
        )
    if task == "classify" and info.task != task:
        raise PermanentError(
            f"{info.architecture} is a text generator, not a classifier; submit a model for"
            " sequence classification."
        )
    return info
