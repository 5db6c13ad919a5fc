"""Carrying out the retirement policy."""

from typing import Any

from django.db.models import F
from django.db.models.functions import Coalesce

from arena.core.leases import Claim
from arena.core.models import Policy
from arena.leaderboard.basis import Basis, current_basis
from arena.leaderboard.ledger import Ledger, load_ledger
from arena.leaderboard.models import DryRun, Outlook
from arena.leaderboard.outlooks import latest_outlooks, outlooks_of
from arena.leaderboard.packing import is_revised
from arena.leaderboard.rigging import flag_riggers
from arena.submissions.lifecycle import retire
from arena.submissions.locking import roster_lock
from ratings import Table
from ratings.retirement import Action


def review_arena(claim: Claim) -> bool:
    """Flags riggers, then retires the proven losers, both on the very same votes.

    False if something changed meanwhile, and the review must be made again.
    """
    ledger, basis = load_ledger(), current_basis()
    battles = ledger.battles()
    if flag_riggers(battles):
        return False
    if not _has_candidates(basis):
        return True
    table = basis.rate(battles)
    claim.check()
    return _retire_losers(table, ledger, basis)


def _has_candidates(basis: Basis) -> bool:
    """Spares a second fit when the published outlooks show nothing to do."""
    due = latest_outlooks().filter(action=Action.RETIRE.value)
    if not basis.dry_run:
        return basis.policy.auto_retire and due.exists()
    activation = Coalesce(F("submission__activated_at"), F("submission__created_at"))
    recorded = DryRun.objects.filter(activated_at=activation).values("submission")
    return due.exclude(submission__in=recorded).exists()


def _retire_losers(table: Table, ledger: Ledger, basis: Basis) -> bool:
    outlooks = zip(basis.entrants, outlooks_of(table, ledger, basis), strict=True)
    losers = [
        (entrant, outlook) for entrant, outlook in outlooks if outlook.action == Action.RETIRE
    ]
    with roster_lock():
        # A change of policy takes this lock, and a change of status the roster's.
        Policy.objects.select_for_update().get_or_create(id=1)
        # Votes that merely arrived meanwhile do not matter: the proof holds at any time.
        if current_basis() != basis or is_revised(ledger):
            return False
        for entrant, outlook in losers:
            evidence = _evidence(outlook, table, entrant.model, basis)
            if basis.dry_run:
                DryRun.objects.get_or_create(
                    submission_id=entrant.key,
                    activated_at=entrant.activated_at,
                    defaults={"reason": outlook.reason, "evidence": evidence},
                )
            else:
                retire(outlook.submission, reason=outlook.reason, evidence=evidence)
    return True


def _evidence(outlook: Outlook, table: Table, model: str, basis: Basis) -> dict[str, Any]:
    rating, bar_rating = table[model].elo_rating, table[outlook.bar].elo_rating
    return {
        "gap": outlook.gap,
        "lopsided": outlook.gap != rating - bar_rating,
        "error": outlook.error,
        "bar": outlook.bar,
        "battles": outlook.battles,
        "voters": outlook.voters,
        "elo_rating": rating,
        "bar_elo_rating": bar_rating,
        "keep_best": basis.policy.keep_best,
        "confidence": basis.policy.confidence,
        "battle_budget": basis.policy.battle_budget,
    }
