"""The prompt that a draft would get, before anything is deployed."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings

from arena.accounts.models import User
from arena.core.errors import InvalidInput, Unavailable
from arena.core.rate_limits import enforce_rate_limit
from arena.submissions.intake.draft import Draft, read_draft, without_blanks
from arena.submissions.models import HOSTED_TYPES
from inference.artifacts.folder import is_folder
from inference.prompts.formatter import Formatter
from inference.prompts.personas import SAMPLE_REQUEST, with_system_prompt
from inference.prompts.preview import Preview, preview_prompt

# Each preview runs a stranger's tokenizer in a process of its own.
_SLOTS = threading.BoundedSemaphore(2)
_WAIT_SECONDS = 20


def preview_draft(data: Mapping[str, Any], *, actor: User) -> Preview:
    enforce_rate_limit("previews", actor.pk, settings.RINGSIDE_PREVIEW_RATE)
    draft, faults = read_draft(without_blanks(data))
    faults = {name: faults[name] for name in ("formatter", "generation_params") if name in faults}
    if faults or draft.generation_params is None:
        raise InvalidInput(faults)
    source = _source(draft, actor)
    if not _SLOTS.acquire(timeout=_WAIT_SECONDS):
        raise Unavailable("The arena is busy with other previews. Your next edit tries again.")
    try:
        return preview_prompt(
            source,
            with_system_prompt(SAMPLE_REQUEST, draft.system_prompt or ""),
            draft.generation_params,
            draft.formatter if isinstance(draft.formatter, Formatter) else None,
            revision=draft.revision,
            token=draft.hf_auth_token,
            cache=settings.RINGSIDE_HOME / "cache" / "previews",
        )
    finally:
        _SLOTS.release()


def _source(draft: Draft, actor: User) -> str | Path | None:
    if draft.submission_type not in HOSTED_TYPES:
        return None
    if not is_folder(draft.model_repo):
        return draft.model_repo
    if not actor.is_operator:
        raise InvalidInput({"model_repo": "Only operators may use a folder; name a hub repo."})
    # Path's own method raises for an unknown user's home.
    return Path(os.path.expanduser(draft.model_repo))  # noqa: PTH111
