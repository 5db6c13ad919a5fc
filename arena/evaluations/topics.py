"""The judge sorts the day's prompts by topic. Topics have boards, and decide nothing."""

import asyncio
import logging
from datetime import timedelta

from asgiref.sync import async_to_sync
from django.conf import settings
from django.utils import timezone

from arena.battles.models import Vote
from arena.core.encryption import UnreadableSecret
from arena.core.errors import Conflict
from arena.core.leases import hold_lease
from arena.evaluations.models import Judge
from arena.evaluations.running.model_calls import reach_judge
from arena.evaluations.running.plans import current_setup
from arena.evaluations.running.traffic import is_loading_a_model
from arena.leaderboard.slices.labelling import opening_prompts, store_labels
from inference.chat.recipes import ServedModel
from inference.errors import InputFlagged, ModelError, PromptTooLong, ReplyBlocked
from inference.scoring import judges

logger = logging.getLogger(__name__)

LABELLED_AT_ONCE = 16
TIMEOUT_SECONDS = 60
# Choosing a judge does not send it the arena's whole past.
WINDOW = timedelta(days=1)


def label_topics() -> None:
    judge = current_setup().judge
    if judge is None or judge.is_reward_model or is_loading_a_model() or not _waiting(judge):
        return
    with hold_lease("topics") as claim:
        if claim is None:
            return
        try:
            model = reach_judge(judge)
        except (ModelError, Conflict, UnreadableSecret):
            return  # The evaluations' page says what is wrong with the judge.
        assert isinstance(model, ServedModel)
        prompts = opening_prompts(_waiting(judge))
        topics = async_to_sync(_ask_all)(model, set(prompts.values()) - {""}) | {"": ""}
        store_labels(
            "topic", {key: topics[text] for key, text in prompts.items() if text in topics}
        )


def _waiting(judge: Judge) -> list[Vote]:
    """In no order, so that prompts on which the judge keeps failing hold up no others."""
    recent = Vote.objects.filter(created_at__gt=timezone.now() - WINDOW, battle__isnull=False)
    room = settings.RINGSIDE_TOPICS_PER_DAY - recent.filter(topic__isnull=False).count()
    if room <= 0:
        return []
    waiting = (recent & judge.readable_votes()).filter(topic__isnull=True, excluded_reason="")
    return list(waiting.order_by("?")[: min(room, LABELLED_AT_ONCE)])


async def _ask_all(model: ServedModel, prompts: set[str]) -> dict[str, str]:
    """Leaves out a prompt that may fare better later."""
    topics = await asyncio.gather(*(_ask(model, prompt) for prompt in prompts))
    return {text: topic for text, topic in zip(prompts, topics, strict=True) if topic is not None}


async def _ask(model: ServedModel, prompt: str) -> str | None:
    question = judges.topic_question(prompt)
    try:
        answer = await judges.ask_judge(model, question, timeout_seconds=TIMEOUT_SECONDS)
        return judges.read_topic(answer)
    except (judges.UnreadableVerdict, InputFlagged, PromptTooLong, ReplyBlocked):
        return ""
    except ModelError as error:
        logger.info("The judge gave no topic: %s", error)
        return None
