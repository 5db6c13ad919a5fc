"""A model that a prompt beat loses, or failing on hard prompts would pay."""

import copy
import uuid

from django.utils import timezone

from arena.battles.models import Battle, Conversation, Exclusion, Side, Vote, Voter
from arena.battles.voters import Caller
from arena.battles.voting.votes import is_past_allowance, store_vote
from arena.core.database import write_transaction
from arena.core.encryption import fingerprint

_KEY_PREFIX = "forfeit-"


@write_transaction()
def store_forfeit(
    battle: Battle, caller: Caller, *, winner: Side, prompt_digest: str
) -> Vote | None:
    """At most one for a draw, however often its voter tries again. It counts as their vote does.

    The battle goes on, and may yet get a vote. So the forfeit has a battle of its own, in a
    conversation that has no text and that the voter is never shown.
    """
    battle = Battle.objects.select_related("conversation").get(pk=battle.pk)
    voter = Voter.objects.select_for_update(no_key=True).get(pk=battle.conversation.voter_id)
    if network := battle.conversation.source_id:  # So that none slips past a flag on it.
        battle.conversation.source = Voter.objects.select_for_update(no_key=True).get(pk=network)
    key = _KEY_PREFIX + battle.draw.hex
    if Vote.objects.filter(key=key).exists():
        return None
    # Forfeits have an allowance of their own, so they use up none of the voter's.
    digest = fingerprint("forfeit", prompt_digest)
    conversation = _blank_copy(battle.conversation)
    forfeited = Battle.objects.create(
        conversation=conversation,
        submission_a_id=battle.submission_a_id,
        submission_b_id=battle.submission_b_id,
        probability=battle.probability,
        excluded_reason=battle.excluded_reason,
        prompt_digest=digest,
        is_repeat=is_past_allowance(voter.pk, digest),
    )
    vote = store_vote(conversation, forfeited, winner, caller, key=key, is_forfeit=True)
    if vote.counted:
        # It moves the public board, which tells the voter the pair.
        drawn = Battle.objects.filter(conversation__voter=voter, draw=battle.draw)
        drawn.filter(vote=None, excluded_reason="").update(excluded_reason=Exclusion.FORFEITED)
    return vote


def battle_behind(vote: Vote) -> int | None:
    """The battle that holds a live vote's prompt. A forfeit's own has no text."""
    if not vote.is_forfeit:
        return vote.battle_id
    draw = uuid.UUID(vote.key.removeprefix(_KEY_PREFIX))
    tried = Battle.objects.filter(conversation__voter=vote.voter_id, draw=draw)
    return tried.exclude(turns=None).values_list("pk", flat=True).first()


def _blank_copy(conversation: Conversation) -> Conversation:
    """Of the same voter, source, category and tags."""
    blank = copy.copy(conversation)
    blank.pk, blank.mode, blank.ended_at = uuid.uuid4(), Conversation.Mode.COMPARE, None
    blank.system_text, blank.persona, blank.greeting, blank.history = "", {}, "", []
    blank.created_at = blank.erased_at = timezone.now()
    blank.save(force_insert=True)
    return blank
