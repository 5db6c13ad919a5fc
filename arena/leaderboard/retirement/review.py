"""Carrying out the retirement policy."""

from typing import Any

from django.db.models import F
from django.db.models.functions import Coalesce

from arena.core.leases import Claim
from arena.core.models import Policy
from arena.leaderboard.compute.inputs import RatingInputs, current_inputs
from arena.leaderboard.compute.rigging import flag_riggers
from arena.leaderboard.models import DryRun, RetirementRisk
from arena.leaderboard.retirement.risk import latest_risks, risks_of
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache
from arena.leaderboard.vote_cache.packing import is_revised
from arena.submissions.lifecycle.actions import retire
from arena.submissions.lifecycle.roster import roster_lock
from ratings import Table
from ratings.retirement import Action


def review_arena(claim: Claim) -> bool:
    """Flags riggers, then retires the proven losers, both on the very same votes.

    False if something changed meanwhile, and the review must be made again.
    """
    vote_cache, inputs = load_vote_cache(), current_inputs()
    battles = vote_cache.recent(each.key for each in inputs.running).battles()
    if flag_riggers(battles):
        return False
    if not _has_candidates(inputs):
        return True
    table = inputs.rate(battles)
    claim.check()
    return _retire_losers(table, vote_cache, inputs)


def _has_candidates(inputs: RatingInputs) -> bool:
    """Spares a second fit when the published risks show nothing to do."""
    due = latest_risks().filter(action=Action.RETIRE.value)
    if not inputs.dry_run:
        return inputs.policy.auto_retire and due.exists()
    activation = Coalesce(F("submission__activated_at"), F("submission__created_at"))
    recorded = DryRun.objects.filter(activated_at=activation).values("submission")
    return due.exclude(submission__in=recorded).exists()


def _retire_losers(table: Table, vote_cache: VoteCache, inputs: RatingInputs) -> bool:
    risks = zip(inputs.running, risks_of(table, vote_cache, inputs), strict=True)
    losers = [(running, risk) for running, risk in risks if risk.action == Action.RETIRE]
    with roster_lock():
        # A change of policy takes this lock, and a change of status the roster's.
        Policy.objects.select_for_update().get_or_create(id=1)
        # Votes that merely arrived meanwhile do not matter: the proof holds at any time.
        if current_inputs() != inputs or is_revised(vote_cache):
            return False
        for running, risk in losers:
            evidence = _evidence(risk, table, running.model, inputs)
            if inputs.dry_run:
                DryRun.objects.get_or_create(
                    submission_id=running.key,
                    activated_at=running.activated_at,
                    defaults={"reason": risk.reason, "evidence": evidence},
                )
            else:
                retire(risk.submission, reason=risk.reason, evidence=evidence)
    return True


def _evidence(
    risk: RetirementRisk, table: Table, model: str, inputs: RatingInputs
) -> dict[str, Any]:
    rating, bar_rating = table[model].elo_rating, table[risk.bar].elo_rating
    return {
        "gap": risk.gap,
        "lopsided": risk.gap != rating - bar_rating,
        "error": risk.error,
        "bar": risk.bar,
        "battles": risk.battles,
        "voters": risk.voters,
        "elo_rating": rating,
        "bar_elo_rating": bar_rating,
        "keep_best": inputs.policy.keep_best,
        "confidence": inputs.policy.confidence,
        "battle_budget": inputs.policy.battle_budget,
    }
