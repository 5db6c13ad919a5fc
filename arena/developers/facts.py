"""A submission's public fields as text, under the names that the API gives them."""

import json
from collections.abc import Mapping
from typing import Any

from arena.core.encryption import fingerprint
from arena.submissions.models import Submission

Facts = dict[str, str]

_IDENTITY = (
    "submission_id",
    "display_name",
    "status",
    "developer_uid",
    "is_internal_developer",
    "us_pacific_date",
    "model_group",
    "ranking_group",
    "attempts",
    "price",
    "capabilities",
)
_MODEL = (
    "submission_type",
    "model_repo",
    "model_name",
    "revision",
    "pinned_revision",
    "gguf_file",
    "engine",
    "quantization",
    "reward_model",
    "guard_model",
)
_MEASURED = (
    "model_architecture",
    "model_num_parameters",
    "model_size",
    "gpu_counts",
    "throughput_3p7s",
    "family_friendly_score",
    "family_friendly_standard_error",
    "stay_in_character",
    "cost_per_reply",
    "latency_p50",
    "cut_rate",
    "failure_rate",
)


def identity_facts(submission: Submission) -> Facts:
    others = {
        "timestamp": submission.created_at.isoformat(timespec="seconds"),
        "language_model": submission.model_repo,
    }
    return as_text(_columns(submission, _IDENTITY) | others)


def measured_facts(submission: Submission) -> Facts:
    return as_text(_columns(submission, _MEASURED))


def recipe_facts(submission: Submission) -> dict[str, Facts]:
    """All that decides its replies, by section. Fields that do not apply are left out."""
    base = submission.artifact.base if submission.artifact else None
    model = _columns(submission, _MODEL) | {
        "base_model": base and base.source["repo"],
        "base_revision": base and base.source["revision"],
        "endpoint.provider": submission.provider,
        "endpoint.model": submission.endpoint_model,
        "endpoint.api": submission.endpoint_api,
        "system_prompt": _sealed(submission.system_prompt),
        **_prefixed("members", {row.member: row.weight for row in submission.members.all()}),
        **_prefixed("head_weights", submission.head_weights),
        **_prefixed("guard", submission.guard),
    }
    sections = {"Model": as_text({k: v for k, v in model.items() if v not in (None, "")})}
    if submission.generation_params:
        unsent = dict.fromkeys(submission.unsent_params, "the endpoint's default")
        extra = submission.generation_params.get("extra_body", {})
        sealed = {"extra_body": {name: _sealed(_quoted(value)) for name, value in extra.items()}}
        sections["Generation parameters"] = as_text(submission.generation_params | unsent | sealed)
        templates = {name: _quoted(text) for name, text in (submission.formatter or {}).items()}
        sections["Formatter"] = templates or {"formatter": "The model's own chat template"}
    return sections


def as_text(values: Mapping[str, Any]) -> Facts:
    return {name: _text(value) for name, value in values.items()}


def _text(value: Any) -> str:
    if value in (None, "", [], {}):
        return ""
    return _quoted(value) if isinstance(value, bool | list | dict) else str(value)


def _sealed(text: str) -> str:
    """Enough to tell two versions apart, and no more."""
    return text and f"private ({fingerprint('system prompt', text)[:6]})"


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _columns(submission: Submission, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(submission, name) for name in names}


def _prefixed(prefix: str, values: Mapping[Any, Any] | None) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in (values or {}).items()}
