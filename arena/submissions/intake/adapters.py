"""Submits an adapter that was trained on one of the arena's own models."""

import json
from pathlib import Path

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.errors import Conflict
from arena.submissions.intake.creation import create_submission
from arena.submissions.intake.versions import with_changes
from arena.submissions.models import Submission, SubmissionType
from inference.artifacts.source import ADAPTER_CONFIG


def submit_adapter(
    folder: Path, *, base: Submission, actor: User | None, **changes: object
) -> Submission:
    """A pending submission with the recipe of `base`, and the adapter that PEFT saved in `folder`.

    It joins the deployment of `base`. If `base` is an adapter too, the new one takes that one's
    place on the same weights. `changes` are fields of the API, such as `model_name`. The folder
    must stay as it is until the submission has left `pending`.
    """
    require_operator(actor)
    if base.submission_type != SubmissionType.BASIC or base.artifact is None:
        raise Conflict(f"{base} has no safetensors weights here, so it cannot take an adapter.")
    # PEFT names the folder that the base was loaded from, which is only a copy.
    source, path = base.artifact.whole_model.source, folder / ADAPTER_CONFIG
    pin = {"base_model_name_or_path": source["repo"], "revision": source["revision"]}
    config = json.loads(path.read_bytes())
    if config | pin != config:
        path.write_text(json.dumps(config | pin, indent=2))
    is_owner = actor is not None and actor.pk == base.owner_id
    own = {
        "model_repo": str(folder.resolve()),
        "engine": base.engine,
        # A copy of another's token could be pointed at any repo, and would outlive their account.
        "hf_auth_token": base.hf_auth_token.reveal() if is_owner else None,
        "model_name": None,
        "webhook": None,
    }
    return create_submission(with_changes(base, own | changes, actor), actor=actor)
