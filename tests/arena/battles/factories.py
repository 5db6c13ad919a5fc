import uuid

from arena.battles.models import (
    Battle,
    Character,
    Conversation,
    Reply,
    Turn,
    Vote,
    VoteChange,
    Voter,
)
from arena.battles.voting.exclusions import standing_reason


def make_voter(name=None, *, kind=Voter.Kind.BROWSER, user=None, **columns):
    if user is not None:
        kind, name = Voter.Kind.ACCOUNT, user.pk
    return Voter.objects.create(kind=kind, name=name or uuid.uuid4().hex, user=user, **columns)


def make_character(slug="wren", **columns):
    defaults = {
        "name": slug.title(),
        "description": "Keeps a lighthouse.",
        "memory": "{{char}} keeps a lighthouse.",
        "first_message": "Come in out of the rain.",
        "category": "roleplay",
    }
    return Character.objects.create(slug=slug, **defaults | columns)


def make_battle(a, b, *, voter=None, conversation=None, turns=(("Hi", "Hello.", "Hey."),)):
    """A battle that is ready for its vote. Each turn is (prompt, reply of a, reply of b)."""
    conversation = conversation or Conversation.objects.create(voter=voter or make_voter())
    battle = Battle.objects.create(
        conversation=conversation,
        submission_a=a,
        submission_b=b,
        probability=1.0,
        complete_turns=len(turns),
    )
    for prompt, one, other in turns:
        turn = Turn.objects.create(battle=battle, state=Turn.State.COMPLETE, prompt=prompt)
        Reply.objects.create(turn=turn, side="a", submission=a, text=one)
        Reply.objects.create(turn=turn, side="b", submission=b, text=other)
    return battle


def make_vote(a, b, outcome="a", *, voter=None, battle=None, excluded_reason="", **columns):
    """With no `battle` it is like an imported vote."""
    voter = battle.conversation.voter if battle else voter
    vote = Vote.objects.create(
        key=uuid.uuid4().hex,
        battle=battle,
        submission_a=a,
        submission_b=b,
        outcome=outcome,
        voter=voter,
        original_reason=excluded_reason,
        excluded_reason=standing_reason(voter) or excluded_reason,
        **columns,
    )
    VoteChange.objects.create(vote=vote)
    return vote


def make_live_vote(a, b, outcome="a", *, voter=None, **columns):
    return make_vote(a, b, outcome, battle=make_battle(a, b, voter=voter), **columns)
