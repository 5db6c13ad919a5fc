"""What the form starts with. No secret and no address is ever among it."""

import json
from collections.abc import Mapping
from typing import Any

from arena.developers.form.fields import CUSTOM, NO_STOPPING_WORDS, escape
from arena.submissions.models import Submission


def values_of(submission: Submission) -> dict[str, Any]:
    """From what was sent, so that a default stays a default."""
    values: dict[str, Any] = {
        "submission_type": submission.submission_type,
        "model_repo": submission.model_repo,
    }
    for name, value in submission.sent.items():
        if name == "members":
            values |= {f"members.{row['submission_id']}": row.get("weight", 1) for row in value}
        elif name == "capabilities":
            values |= {f"capabilities.{each}": True for each in value}
        elif name == "head_weights":
            values[name] = "\n".join(f"{escape(head)} = {n}" for head, n in value.items())
        elif name == "formatter" and isinstance(value, dict):
            values |= {"formatter": CUSTOM, **template_values(submission.formatter or {})}
        elif isinstance(value, dict):
            values |= {f"{name}.{key}": part for key, part in value.items()}
        else:
            values[name] = value
    if extra := values.get("generation_params.extra_body"):
        values["generation_params.extra_body"] = json.dumps(extra, ensure_ascii=False)
    return values | _stopping_words(submission.sent.get("generation_params") or {})


def template_values(formatter: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"formatter.{name}": escape(value) if isinstance(value, str) else value
        for name, value in formatter.items()
    }


def _stopping_words(parameters: Mapping[str, Any]) -> dict[str, Any]:
    words = parameters.get("stopping_words")
    return {
        "generation_params.stopping_words": "\n".join(map(escape, words or ())),
        NO_STOPPING_WORDS: words == [],
    }
