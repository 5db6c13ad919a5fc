"""An owner's direct conversation with a submission. It counts for nothing."""

from dataclasses import replace

from asgiref.sync import sync_to_async
from django.conf import settings

from arena.accounts.models import User
from arena.core import errors
from arena.core.database import release_connection
from arena.core.rate_limits import enforce_rate_limit
from arena.submissions.lookup import require_manager
from arena.submissions.models import Submission
from arena.submissions.recipes import recipe_of
from inference.chat.client import stream_reply
from inference.chat.events import Completion, collect
from inference.chat.recipes import Recipe
from inference.chat.request import ChatRequest
from inference.errors import ModelError, ModelTimedOut, PromptTooLong


async def chat_with(submission: Submission, request: ChatRequest, *, actor: User) -> Completion:
    try:
        recipe = await sync_to_async(_admit)(submission, actor)
        request = replace(request, may_cut_newest=True)
        timeout = settings.RINGSIDE_REPLY_TIMEOUT
        return await collect(stream_reply(recipe, request, timeout_seconds=timeout, echo=True))
    except PromptTooLong as error:
        raise errors.InvalidInput({"memory": str(error)}) from None
    except ModelTimedOut as error:
        raise errors.ModelTimedOut(str(error)) from None
    except ModelError as error:
        raise errors.ModelFailed(str(error)) from None


def _admit(submission: Submission, actor: User) -> Recipe:
    require_manager(actor, submission)
    if submission.is_helper:
        raise errors.Conflict(f"{submission} is a helper, so it does not chat.")
    if not submission.is_running:
        raise errors.Conflict(f"{submission} is {submission.status}, so it cannot answer.")
    enforce_rate_limit("chat messages", actor.pk, settings.RINGSIDE_CHAT_RATE)
    recipe = recipe_of(submission)
    release_connection()
    return recipe
