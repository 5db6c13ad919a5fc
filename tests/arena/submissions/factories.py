"""Rows in any state, made without the pipeline."""

from django.utils import timezone

from arena.core.encryption import Secret
from arena.submissions.intake.ids import format_id, name_of, next_version
from arena.submissions.models import RUNNING, Status, Submission, SubmissionType
from inference.chat.params import GenerationParams

# The discard port: for submissions that a test never talks to.
NOWHERE = "http://127.0.0.1:9/v1"


def make_submission(
    repo="model", *, url=NOWHERE, model=None, owner=None, api_key="", params=None, **columns
):
    """A deployed endpoint with the id `<repo>_vN`, which asks `url` for `model` (or `repo`)."""
    version = next_version(repo)
    has_formatter = columns.get("formatter") is not None
    status = columns.get("status", Status.DEPLOYED)
    defaults = {
        "submission_id": format_id(repo, version),
        "name": name_of(repo),
        "version": version,
        "owner": owner,
        "developer_uid": owner.username if owner else "",
        "submission_type": SubmissionType.ENDPOINT,
        "model_repo": repo,
        "generation_params": GenerationParams.parse(params, has_formatter=has_formatter).as_dict(),
        "url": Secret.seal(url),
        "secret": Secret.seal(api_key),
        "endpoint_model": model or repo,
        "endpoint_api": "chat",
        "allow_private": True,
        "status": status,
        "activated_at": timezone.now() if status in (*RUNNING, Status.INACTIVE) else None,
    }
    submission = Submission.objects.create(**defaults | columns)
    namesakes = Submission.objects.filter(name=submission.name)
    submission.attempts = namesakes.count()
    namesakes.update(attempts=submission.attempts)
    return submission
