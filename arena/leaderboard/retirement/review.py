"""Carrying out the retirement policy."""

from typing import Any

from arena.battles.models import Dispute
from arena.battles.moderation.disputes import open_disputes, record_disputes
from arena.core.leases import Claim
from arena.core.models import Policy
from arena.leaderboard.compute.inputs import RatingInputs, RunningSubmission, current_inputs
from arena.leaderboard.compute.rigging import flag_riggers, report_imported_riggers, trust_in
from arena.leaderboard.models import DryRun, RetirementRisk
from arena.leaderboard.retirement.risk import as_risks, contenders_of, deciding_votes
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache
from arena.leaderboard.vote_cache.packing import is_revised
from arena.submissions.lifecycle.actions import retire
from arena.submissions.lifecycle.roster import roster_lock
from ratings import Table
from ratings.integrity import Dismissal, Review
from ratings.integrity.review import HELD
from ratings.retirement import Action


def review_arena(claim: Claim) -> bool:
    """Flags riggers, then disputes shifts and retires the proven losers, all on the same votes.

    False if something changed meanwhile, and the review must be made again.
    """
    vote_cache, inputs = load_vote_cache(), current_inputs()
    if vote_cache.live is not vote_cache:
        recent = vote_cache.recent(each.key for each in inputs.running)
        report_imported_riggers(recent.uncapped_battles())
    votes = deciding_votes(vote_cache, inputs)
    battles = votes.uncapped_battles()
    trust = trust_in(votes, battles)
    if flag_riggers(battles, trust):
        return False
    review = Review(battles, trust, inputs.policy, _dismissals(votes, inputs))
    risks = as_risks(review.retirements(contenders_of(vote_cache, inputs)), inputs)
    disputes = _disputes(review, risks, votes, inputs)
    claim.check()
    return _carry_out(risks, disputes, review.table, vote_cache, inputs)


def _dismissals(votes: VoteCache, inputs: RatingInputs) -> dict[str, Dismissal]:
    """Each model's latest, as rows of the battles."""
    return {
        doubt.model: Dismissal(
            *votes.counted_ids.searchsorted([doubt.first_vote, doubt.last_vote + 1]).tolist()
        )
        for doubt in inputs.doubts
        if doubt.last_vote is not None
    }


def _disputes(
    review: Review, risks: list[RetirementRisk], votes: VoteCache, inputs: RatingInputs
) -> list[Dispute]:
    judged = zip(inputs.running, risks, strict=True)
    held = [running.model for running, risk in judged if risk.reason == HELD]
    return [
        Dispute(
            submission_id=votes.keys[shift.model],
            reason=shift.reason,
            elo=shift.elo,
            first_vote=int(votes.counted_ids[shift.row]),
            holds=held,
        )
        for shift in review.disputes.values()
    ]


def _losers(
    risks: list[RetirementRisk], inputs: RatingInputs
) -> list[tuple[RunningSubmission, RetirementRisk]]:
    """Those that the policy has yet to act on."""
    judged = zip(inputs.running, risks, strict=True)
    due = [(running, risk) for running, risk in judged if risk.action == Action.RETIRE]
    if not inputs.dry_run:
        return due if inputs.policy.auto_retire else []
    dry_runs = DryRun.objects.filter(submission__in=[running.key for running, _ in due])
    recorded = set(dry_runs.values_list("submission", "activated_at"))
    return [(each, risk) for each, risk in due if (each.key, each.activated_at) not in recorded]


def _carry_out(
    risks: list[RetirementRisk],
    disputes: list[Dispute],
    table: Table,
    vote_cache: VoteCache,
    inputs: RatingInputs,
) -> bool:
    losers = _losers(risks, inputs)
    if not (losers or disputes or open_disputes().exists()):
        return True
    with roster_lock():
        # A change of policy takes this lock, and a change of status or dispute the roster's.
        Policy.objects.select_for_update().get_or_create(id=1)
        # Votes that merely arrived meanwhile do not matter: the proof holds at any time.
        if current_inputs() != inputs or is_revised(vote_cache):
            return False
        record_disputes(disputes)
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
