"""Which two models a voter gets, and what it costs to pass them up."""

import random
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from arena.battles.models import Battle, Conversation, StoredPairWeights, Vote
from arena.battles.turns.leases import live_battles
from arena.battles.turns.limits import recently_refused, require_room
from arena.core.database import write_transaction
from arena.core.errors import Unavailable
from arena.core.policy import current_policy
from arena.submissions.availability import battle_ready
from arena.submissions.models import Submission
from inference.chat.request import ChatRequest
from ratings.matchmaking import Matchmaker, PairWeights, skips_allowed

TOO_FEW_MODELS = "A battle needs two models, and fewer are ready. Try again in a moment."
# A network's skips are counted over this many of its latest battles, as it may have millions.
NETWORK_BATTLES = 1000
# So many people on one network may be reading at once, for so long, before that spends its skips.
NETWORK_READERS = 50
READING_TIME = timedelta(minutes=10)

_random = random.SystemRandom()


@write_transaction()
def store_pair_weights(weights: PairWeights) -> None:
    StoredPairWeights.objects.update_or_create(
        id=1, defaults={"version": uuid.uuid4(), "data": weights.to_bytes()}
    )


def pair_weights_version() -> uuid.UUID | None:
    return StoredPairWeights.objects.values_list("version", flat=True).first()


@lru_cache(maxsize=1)
def load_pair_weights(version: uuid.UUID | None) -> PairWeights:
    """The version only keys the cache: weights that were stored meanwhile serve as well."""
    data = StoredPairWeights.objects.values_list("data", flat=True).first() if version else None
    return PairWeights.from_bytes(bytes(data)) if data else PairWeights.empty()


@dataclass(frozen=True)
class Pool:
    """The models that can battle. It is read before the write lock is taken."""

    keys: dict[str, int]
    # Over those that can take the message; None with fewer than two.
    matchmaker: Matchmaker | None

    def has_pair_of(self, battle: Battle) -> bool:
        return {battle.submission_a_id, battle.submission_b_id} <= set(self.keys.values())


def has_two_models() -> bool:
    return len(battle_ready().values_list("pk")[:2]) == 2


def require_two_models() -> None:
    if not has_two_models():
        raise Unavailable(TOO_FEW_MODELS)


def current_pool(
    request: ChatRequest, excess: dict[int, int], among: QuerySet[Submission] | None = None
) -> Pool:
    """`excess` is the request's `excess_tokens`."""
    allowed = battle_ready() if among is None else battle_ready().filter(pk__in=among.values("pk"))
    ready = list(allowed.values_list("submission_id", "pk", "deployment_id"))
    keys = {name: key for name, key, _ in ready}
    if len(keys) < 2:
        return Pool(keys, None)
    require_room(request, excess, keys.values())
    able = [name for name, key in keys.items() if key not in excess]
    refused = recently_refused(request)
    for preferred in ({name for name in able if keys[name] not in refused}, set(_with_room(ready))):
        if len(narrowed := [name for name in able if name in preferred]) >= 2:
            able = narrowed
    models = tuple(able)
    return Pool(
        keys, _matchmaker(pair_weights_version(), models, current_policy().max_newcomer_share)
    )


def draw_battle(conversation: Conversation, pool: Pool) -> Battle:
    """The caller holds the voter's lock."""
    if pool.matchmaker is None:
        raise Unavailable(TOO_FEW_MODELS)
    if skipped := _battle_to_draw_again(conversation):
        # The new battle takes over the skip that this one holds.
        Battle.objects.filter(pk=skipped.pk).update(waived=True, redrawn=True)
        if pool.has_pair_of(skipped):
            pair = [skipped.submission_a_id, skipped.submission_b_id]
            _random.shuffle(pair)
            return Battle.objects.create(
                conversation=conversation,
                source_id=conversation.source_id,
                submission_a_id=pair[0],
                submission_b_id=pair[1],
                probability=skipped.probability,
                draw=skipped.draw,
                redrawn=True,
                excluded_reason=skipped.excluded_reason,
            )
    pairing = pool.matchmaker.draw(_random)
    return Battle.objects.create(
        conversation=conversation,
        source_id=conversation.source_id,
        submission_a_id=pool.keys[pairing.a],
        submission_b_id=pool.keys[pairing.b],
        probability=pairing.probability,
    )


def _battle_to_draw_again(conversation: Conversation) -> Battle | None:
    """One without a vote, if the voter or their network is out of skips."""
    if _is_out_of_skips(conversation.voter_id):
        return _skipped_battles(conversation.voter_id).latest("id")
    return _owed_by_network(conversation.source_id) if conversation.source_id else None


def _owed_by_network(source_id: int) -> Battle | None:
    """The oldest, which a neighbour is least likely to be reading still."""
    battles = Battle.objects.filter(source=source_id)
    too_old = battles.order_by("-id").values_list("id", flat=True)[NETWORK_BATTLES:].first()
    recent = battles.filter(id__gt=too_old or 0)
    unvoted = recent.filter(vote=None, waived=False)
    times = list(unvoted.values_list("created_at", flat=True))
    cutoff = timezone.now() - READING_TIME
    skipped = len(times) - min(sum(at > cutoff for at in times), NETWORK_READERS)
    if skipped <= skips_allowed(0):
        return None
    counted = recent.filter(vote__excluded_reason="").count()
    return unvoted.first() if skipped > skips_allowed(counted) else None


def _is_out_of_skips(voter_id: int) -> bool:
    """Every battle without a vote holds a skip, so opening many at once gains nothing."""
    skipped = _skipped_battles(voter_id).count()
    if skipped <= skips_allowed(0):
        return False
    counted = Vote.objects.filter(voter=voter_id, excluded_reason="", is_forfeit=False)
    return skipped > skips_allowed(counted.count())


def _skipped_battles(voter_id: int) -> QuerySet[Battle]:
    return Battle.objects.filter(conversation__voter=voter_id, vote=None, waived=False)


def _with_room(ready: Sequence[tuple[str, int, int | None]]) -> list[str]:
    """Submissions of the same weights share a deployment, and so its load."""
    pairs = live_battles().order_by().values_list("submission_a", "submission_b")
    replying = [key for pair in pairs for key in pair]
    if len(replying) < settings.RINGSIDE_SATURATED_AT:
        return [name for name, _, _ in ready]
    deployment_of = {key: deployment or name for name, key, deployment in ready}
    load = Counter(map(deployment_of.get, replying))
    full = {each for each, count in load.items() if count >= settings.RINGSIDE_SATURATED_AT}
    return [name for name, key, _ in ready if deployment_of[key] not in full]


@lru_cache(maxsize=4)
def _matchmaker(version: UUID | None, models: tuple[str, ...], max_share: float) -> Matchmaker:
    return Matchmaker(load_pair_weights(version), models, max_share=max_share)
