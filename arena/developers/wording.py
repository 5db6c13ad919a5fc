"""What the pipeline and the lifecycle have recorded, as sentences for a submission's page."""

from typing import NamedTuple

from arena.core.web.wording import in_page_words, labels_of
from arena.developers.form.fields import make_fields
from arena.submissions.lifecycle.actions import CANCELLED
from arena.submissions.models import Submission

_LABELS = labels_of(make_fields())


class Stop(NamedTuple):
    """Why a submission does not run."""

    by_hand: bool
    reason: str


def in_form_words(message: str) -> str:
    return in_page_words(message, _LABELS)


def stop_of(submission: Submission) -> Stop:
    change = submission.status_changes.order_by("-id").first()
    reason = submission.status_reason.strip()
    if change is None or change.is_automatic:
        return Stop(False, _ended(in_form_words(reason)))
    if reason in ("", CANCELLED):
        return Stop(True, "")
    return Stop(True, f"The reason given was “{_ended(reason)}”")


def _ended(text: str) -> str:
    return text if not text or text.endswith((*".!?…。",)) else f"{text}."
