"""Noticing a model whose reasoning has only a closing tag, if its stress check did not."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from django.conf import settings

from arena.core.database import write_transaction
from arena.submissions.models import Submission
from inference.chat.client import starts_in_reasoning
from inference.chat.events import Completion
from inference.chat.recipes import Blend, Recipe, ServedModel
from inference.errors import ModelError


async def learn_from_retraction(
    submission_id: int,
    recipe: Recipe | None,
    reply: Completion,
    call: Callable[..., Awaitable[None]],
) -> None:
    """A control question decides, because a voter's prompt can make any model write the tag."""
    if isinstance(recipe, Blend):
        recipe = next((each.recipe for each in recipe.members if each.id == reply.member_id), None)
    if not (reply.was_retracted and isinstance(recipe, ServedModel)):
        return
    with suppress(ModelError):
        if await starts_in_reasoning(recipe, timeout_seconds=settings.RINGSIDE_SILENCE_TIMEOUT):
            await call(_hold_back_reasoning, reply.member_id or submission_id)


@write_transaction()
def _hold_back_reasoning(submission_id: int) -> None:
    row = Submission.objects.select_for_update(no_key=True).get(pk=submission_id)
    if row.stress_check:
        row.stress_check |= {"starts_in_reasoning": True}
        row.save(update_fields=["stress_check"])
