"""Taking votes out of the ratings, and putting them back.

A vote's `excluded_reason` is always derived: from its own void, the standing of its voter and
its network, a dispute, and the reason it was cast with. So undoing one of them uncovers the next.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Battle, Exclusion, Vote, VoteChange, Voter
from arena.core.audit import record_action
from arena.core.database import write_transaction

MOST_CHANGES_LISTED = 500


def void_vote(vote: Vote, *, actor: User | None, reason: str = "") -> Vote:
    return _set_voided(vote, voided=True, actor=actor, reason=reason)


def restore_vote(vote: Vote, *, actor: User | None, reason: str = "") -> Vote:
    return _set_voided(vote, voided=False, actor=actor, reason=reason)


@write_transaction()
def ban_voter(voter: Voter, *, actor: User | None, reason: str = "") -> Voter:
    voter = _lock(voter, actor)
    if voter.banned_at is None:
        voter.banned_at, voter.ban_reason = timezone.now(), reason
        _save_standing(voter, actor, "ban voter", reason)
    return voter


@write_transaction()
def unban_voter(voter: Voter, *, actor: User | None, reason: str = "") -> Voter:
    voter = _lock(voter, actor)
    if voter.banned_at is not None:
        voter.banned_at, voter.ban_reason = None, ""
        _save_standing(voter, actor, "unban voter", reason)
    return voter


@write_transaction()
def flag_voter(
    voter: Voter, *, actor: User | None, reason: str, evidence: Mapping[str, Any] | None = None
) -> Voter:
    """Only an operator can flag a voter whom an operator has cleared.

    A new reason or new evidence replaces the earlier one; without any, that one stays.
    """
    voter = _lock(voter, actor)
    if actor is None and voter.cleared_at is not None:
        return voter
    grounds = reason or voter.flag_reason, dict(evidence or voter.flag_evidence)
    if voter.flagged_at is None or grounds != (voter.flag_reason, voter.flag_evidence):
        voter.flagged_at, voter.cleared_at = voter.flagged_at or timezone.now(), None
        voter.flag_reason, voter.flag_evidence = grounds
        _save_standing(voter, actor, "flag voter", reason)
    return voter


@write_transaction()
def clear_voter(voter: Voter, *, actor: User | None, reason: str = "") -> Voter:
    voter = _lock(voter, actor)
    if voter.cleared_at is None:
        voter.flagged_at, voter.cleared_at = None, timezone.now()
        _save_standing(voter, actor, "clear voter", reason)
    return voter


def record_leak(battle: Battle) -> None:
    """It reaches every battle that drew this pair. The caller holds the voter's lock."""
    battle.of_same_draw().update(excluded_reason=Exclusion.LEAK)
    # A turn that was stopped from another process ends after the voter is free to vote.
    early = Vote.objects.filter(battle=battle)
    if early.filter(original_reason="").update(original_reason=Exclusion.LEAK):
        derive_reasons(early)


def standing_reason(voter: Voter | None, source: Voter | None = None) -> str:
    """Why all votes of this voter or network are excluded, if they are. A flag spares imports."""
    both = [each for each in (voter, source) if each is not None]
    if any(each.banned_at for each in both):
        return Exclusion.BANNED
    is_flagged = any(each.flagged_at and each.kind != Voter.Kind.IMPORTED for each in both)
    return Exclusion.FLAGGED if is_flagged else ""


def votes_of(voter_id: int) -> QuerySet[Vote]:
    """Those that a voter cast, or that came from a network."""
    return Vote.objects.filter(Q(voter=voter_id) | Q(source=voter_id))


@write_transaction()
def _set_voided(vote: Vote, *, voided: bool, actor: User | None, reason: str) -> Vote:
    require_operator(actor)
    if vote.voter:
        _lock(vote.voter, actor)
    row = Vote.objects.filter(pk=vote.pk)
    if row.exclude(voided=voided).update(voided=voided):
        derive_reasons(row)
        action = "void vote" if voided else "restore vote"
        record_action(actor, action, target=vote, detail=reason)
    return row.get()


def _lock(voter: Voter, actor: User | None) -> Voter:
    """Casting a vote takes the same lock, so none slips past a ban."""
    require_operator(actor)
    return Voter.objects.select_for_update(no_key=voter.kind != Voter.Kind.NETWORK).get(pk=voter.pk)


def _save_standing(voter: Voter, actor: User | None, action: str, reason: str) -> None:
    voter.save()
    derive_reasons(votes_of(voter.pk))
    record_action(actor, action, target=voter, detail=reason)


def derive_reasons(votes: QuerySet[Vote]) -> None:
    """Call it in the transaction that changed what they derive from."""
    casters = Voter.objects.filter(Q(pk=OuterRef("voter")) | Q(pk=OuterRef("source")))
    flagged = casters.exclude(flagged_at=None).exclude(kind=Voter.Kind.IMPORTED)
    reason = Case(
        When(voided=True, then=Value(Exclusion.VOIDED.value)),
        When(Exists(casters.exclude(banned_at=None)), then=Value(Exclusion.BANNED.value)),
        When(Exists(flagged), then=Value(Exclusion.FLAGGED.value)),
        When(original_reason="", set_aside_by__isnull=False, then=Value(Exclusion.DISPUTED.value)),
        default=F("original_reason"),
    )
    stale = votes.exclude(excluded_reason=reason)
    changed = list(stale.values_list("pk", flat=True)[: MOST_CHANGES_LISTED + 1])
    stale.update(excluded_reason=reason)
    if len(changed) > MOST_CHANGES_LISTED:
        VoteChange.objects.create(vote=None)
    else:
        VoteChange.objects.bulk_create(VoteChange(vote_id=key) for key in changed)
