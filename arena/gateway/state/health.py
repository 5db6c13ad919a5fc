"""What single replies teach about a model. The caller never waits for it."""

import logging

from arena.battles.models import Failure
from arena.battles.turns.failures import diagnose
from arena.gateway.state.freshness import announce_change, attempt, in_background, knowledge
from arena.gateway.state.table import Route
from arena.submissions.availability import report_failed_reply, report_good_reply
from arena.submissions.models import Submission
from inference.errors import ModelBusy, ModelError, RequestRejected

logger = logging.getLogger(__name__)

_being_checked: set[str] = set()


def note_failure(route: Route, error: ModelError, member_id: int | None) -> None:
    """Only a confirmed outage sets a model aside, or one user's prompts could unseat it."""
    # A refusal may quote the request, and a product's text stays out of logs.
    cause = type(error).__name__ if isinstance(error, RequestRejected) else error
    logger.warning("%s did not reply: %s", route.name, cause, extra={"submission_id": route.name})
    if route.name not in _being_checked and not isinstance(error, ModelBusy):
        _being_checked.add(route.name)
        check = in_background(_check(route, error, member_id))
        check.add_done_callback(lambda _: _being_checked.discard(route.name))


def note_success(route: Route) -> None:
    if route.submission.failed_replies and route.name not in _being_checked:
        _being_checked.add(route.name)
        report = in_background(attempt(report_good_reply, route.submission))
        report.add_done_callback(lambda _: _being_checked.discard(route.name))


async def _check(route: Route, error: ModelError, member_id: int | None) -> None:
    if knowledge.away_since is None:
        diagnosis = await diagnose(route.recipe, error, member_id)
        if diagnosis.cause == Failure.Cause.OUTAGE:
            await attempt(_set_aside, member_id or route.submission.pk, error)


def _set_aside(submission_id: int, error: ModelError) -> None:
    report_failed_reply(Submission.objects.get(pk=submission_id), error, is_outage=True)
    announce_change()
