"""Choosing what a run works on."""

import random

from django.db.models import Exists, OuterRef

from arena.battles.models import Outcome, Turn
from arena.evaluations.models import MAX_SAMPLE_SIZE, Item, Kind
from arena.evaluations.running.plans import Plan
from arena.evaluations.sets.library import digest_of
from inference.measuring.profile import BATCH_SIZES


def draw_items(plan: Plan) -> list[Item]:
    if plan.kind == Kind.PROFILE:
        return [Item(batch_size=size) for size in BATCH_SIZES]
    if plan.kind == Kind.AGREEMENT:
        return [Item(vote_id=pk) for pk in _sample_votes(plan)]
    return [Item(prompt_id=pk) for pk in sample_prompts(plan)]


def sample_prompts(plan: Plan) -> list[int]:
    """The same for every submission, and a larger sample holds each smaller one."""
    assert plan.prompt_set is not None
    prompts = plan.prompt_set.prompts.all()
    if plan.baseline_outputs:
        prompts = prompts.filter(key__in=plan.baseline_outputs.outputs.values("key"))
    shuffled = sorted(prompts.values_list("key", "pk"), key=lambda row: digest_of(row[0]))
    return sorted(pk for _, pk in shuffled[: plan.sample_size])


def _sample_votes(plan: Plan) -> list[int]:
    """Among the latest counted live votes that name a winner and still have their text."""
    assert plan.judge is not None
    turns = Turn.objects.filter(battle=OuterRef("battle"), state=Turn.State.COMPLETE)
    votes = plan.judge.readable_votes().filter(
        Exists(turns), excluded_reason="", outcome__in=[Outcome.A, Outcome.B]
    )
    latest = list(votes.order_by("-pk").values_list("pk", flat=True)[:MAX_SAMPLE_SIZE])
    return random.sample(latest, min(plan.sample_size, len(latest)))
