"""Which stages a submission goes through."""

from django.conf import settings

from arena.submissions.models import Submission
from arena.submissions.pipeline import files, serving, teardown, validation
from arena.submissions.pipeline.stage import Stage
from inference.measuring.stress import REQUESTS

_MINUTE, _HOUR = 60, 3600

VALIDATE = Stage("validate", validation.validate, 10 * _MINUTE, max_attempts=5)
FETCH = Stage("fetch", files.fetch_files, 6 * _HOUR, max_attempts=10)
QUANTIZE = Stage("quantize", files.quantize_files, 2 * _HOUR, max_attempts=3)
STORE = Stage("store", files.store_files, 6 * _HOUR, max_attempts=10)
DEPLOY = Stage("deploy", serving.deploy, _HOUR, max_attempts=10)
# A teardown has no failed state to end in, so it tries until it is done.
TEARDOWN = [
    Stage("stop_service", teardown.stop_service, 10 * _MINUTE, max_attempts=None),
    Stage("delete_files", teardown.delete_files, _HOUR, max_attempts=None),
    Stage("clear_cache", teardown.clear_cache, _HOUR, max_attempts=None),
]


def stages_of(submission: Submission) -> list[Stage]:
    """Those of its teardown if that is under way, and otherwise those of its pipeline."""
    if submission.is_tearing_down:
        return TEARDOWN
    stress_seconds = REQUESTS * settings.RINGSIDE_REPLY_TIMEOUT + _MINUTE
    stress = Stage("stress_check", serving.check_under_stress, stress_seconds, max_attempts=3)
    if not submission.is_hosted:
        return [VALIDATE, stress]
    ready = Stage("wait_until_ready", serving.wait_until_ready, settings.RINGSIDE_START_TIMEOUT, 10)
    quantize = [QUANTIZE] if submission.quantization else []
    return [VALIDATE, FETCH, *quantize, STORE, DEPLOY, ready, stress]
