"""Why a model gave no reply, and what follows from that for its health."""

from dataclasses import dataclass

from django.conf import settings

from arena.battles.models import Failure
from arena.core.database import write_transaction
from arena.submissions.availability import report_failed_reply
from arena.submissions.models import Submission
from inference.chat.client import ask_control
from inference.chat.events import NoAnswer
from inference.chat.recipes import Blend, Recipe, ServedModel
from inference.chat.request import ChatRequest
from inference.errors import (
    ModelBusy,
    ModelError,
    ModelFailed,
    ModelTimedOut,
    PromptTooLong,
    ReplyBlocked,
)
from inference.prompts.fitting import essential_tokens
from inference.scoring.best_of import HelperFailed


@dataclass(frozen=True)
class Diagnosis:
    """It has no cause if the fault was the arena's."""

    cause: Failure.Cause | None
    error: Exception
    member_id: int | None = None

    @property
    def may_forfeit(self) -> bool:
        return self.cause == Failure.Cause.PROMPT


async def diagnose(recipe: Recipe | None, error: Exception, member_id: int | None) -> Diagnosis:
    """Asks the model a control question. If it answers that, the prompt beat it."""
    if isinstance(recipe, Blend):
        recipe = next((each.recipe for each in recipe.members if each.id == member_id), None)
    if isinstance(error, PromptTooLong):
        return Diagnosis(Failure.Cause.TOO_LONG, error, member_id)
    if recipe is None or _is_the_arenas(recipe, error):
        return Diagnosis(None, error, member_id)
    if isinstance(error, ModelBusy):
        return Diagnosis(Failure.Cause.BUSY, error, member_id)
    try:
        await ask_control(
            recipe,
            timeout_seconds=min(settings.RINGSIDE_SILENCE_TIMEOUT, settings.RINGSIDE_REPLY_TIMEOUT),
        )
    except ModelBusy:
        return Diagnosis(Failure.Cause.BUSY, error, member_id)
    except ModelError as control_error:
        cause = None if _is_the_arenas(recipe, control_error) else Failure.Cause.OUTAGE
        return Diagnosis(cause, error, member_id)
    return Diagnosis(Failure.Cause.PROMPT, error, member_id)


def record_failure(submission: Submission, diagnosis: Diagnosis, request: ChatRequest) -> None:
    """An outage sets the model aside at once. No prompt does, or a voter could bench any model."""
    if diagnosis.cause:
        with write_transaction():
            Failure.objects.create(
                submission=submission,
                cause=diagnosis.cause,
                prompt_tokens=essential_tokens(request),
            )
    if diagnosis.cause == Failure.Cause.OUTAGE:
        down = Submission.objects.get(pk=diagnosis.member_id or submission.pk)
        report_failed_reply(down, diagnosis.error, is_outage=True)
    elif not diagnosis.may_forfeit:
        report_failed_reply(submission, diagnosis.error)


def _is_the_arenas(recipe: Recipe, error: Exception) -> bool:
    """The arena answers for its own code, budgets, helpers and servers, and for their speed."""
    if isinstance(error, NoAnswer | ReplyBlocked):
        return False
    is_hosted = isinstance(recipe, ServedModel) and recipe.server.dialect != "generic"
    is_a_servers = isinstance(error, ModelFailed | ModelTimedOut | ModelBusy)
    return is_hosted or isinstance(error, HelperFailed) or not is_a_servers
