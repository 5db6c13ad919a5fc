"""Carrying out the retirement policy."""

from collections.abc import Callable
from typing import Any

from arena.battles.models import Dispute
from arena.battles.moderation.disputes import open_disputes, record_disputes
from arena.core.leases import Claim
from arena.core.models import Policy
from arena.leaderboard.compute.inputs import RatingInputs, RunningSubmission, current_inputs
from arena.leaderboard.compute.rigging import flag_riggers, report_imported_riggers
from arena.leaderboard.models import DryRun, Progress, RetirementRisk
from arena.leaderboard.retirement.hearing import Hearing
from arena.leaderboard.retirement.risk import as_risks, contenders_of
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache
from arena.leaderboard.vote_cache.packing import is_revised
from arena.submissions.lifecycle.actions import retire
from arena.submissions.lifecycle.roster import roster_lock
from ratings import Table
from ratings.integrity import Review
from ratings.integrity.review import HELD
from ratings.retirement import Action

Change = Callable[[], None]
_deciders: list[Callable[[Hearing], Change | None]] = []


def decide_in_reviews(decide: Callable[[Hearing], Change | None]) -> None:
    """For an app above this one. Call it once, at the start.

    The change that it returns is made under the roster lock, and before any retirement.
    """
    _deciders.append(decide)


def request_review() -> None:
    """For a change that no new ratings will follow."""
    Progress.objects.filter(name="review").update(signature="")


def review_arena(claim: Claim) -> bool:
    """Flags riggers, then disputes shifts and retires the proven losers, all on the same votes.

    False if something changed meanwhile, and the review must be made again.
    """
    vote_cache, inputs = load_vote_cache(), current_inputs()
    if vote_cache.live is not vote_cache:
        recent = vote_cache.recent(each.key for each in inputs.running)
        report_imported_riggers(recent.uncapped_battles())
    hearing = Hearing(vote_cache, inputs)
    if flag_riggers(hearing.battles, hearing.trust):
        return False
    review = hearing.review
    risks = as_risks(review.retirements(contenders_of(vote_cache, inputs)), inputs)
    changes = [change for decide in _deciders if (change := decide(hearing))]
    disputes = _disputes(review, risks, hearing.votes, inputs)
    claim.check()
    return _carry_out(risks, disputes, changes, hearing)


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
    changes: list[Change],
    hearing: Hearing,
) -> bool:
    vote_cache, inputs, table = hearing.vote_cache, hearing.inputs, hearing.review.table
    losers = _losers(risks, inputs)
    if not (losers or disputes or changes or open_disputes().exists()):
        return True
    with roster_lock():
        # A change of policy takes this lock, and a change of status or dispute the roster's.
        Policy.objects.select_for_update().get_or_create(id=1)
        # Votes that merely arrived meanwhile do not matter: the proof holds at any time.
        if current_inputs() != inputs or is_revised(vote_cache):
            return False
        record_disputes(disputes)
        for change in changes:
            change()
        if changes:  # They may spare a loser.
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
