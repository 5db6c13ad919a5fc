"""What the ratings and the retirement policy depend on, besides the votes."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db.models import Max
from django.db.models.functions import Coalesce

from arena.battles.models import Dispute
from arena.core.models import Policy as SitePolicy
from arena.core.policy import current_policy
from arena.leaderboard.models import Rebuild
from arena.submissions.availability import healthy_submissions
from arena.submissions.lifecycle.roster import spared_ids
from arena.submissions.models import HELPER_TYPES, RUNNING, Status, Submission
from ratings import Battles, Table, rate
from ratings.retirement import Policy


class RunningSubmission(NamedTuple):
    """A running model. A benched one runs only for a blend."""

    key: int
    model: str
    activated_at: datetime
    protected: bool
    benched: bool
    healthy: bool
    is_relied_on: bool = False


class Doubt(NamedTuple):
    """An open or dismissed dispute about a running model. Only a dismissed one has `last_vote`."""

    model: str
    first_vote: int
    last_vote: int | None
    holds: list[str]


@dataclass(frozen=True)
class RatingInputs:
    policy: Policy
    dry_run: bool
    running: tuple[RunningSubmission, ...]
    anchor: tuple[str, float] | None
    last_rebuild: int | None
    doubts: tuple[Doubt, ...]

    def anchor_name(self, rated: Battles | Table) -> str:
        """Blank if there is no anchor, or it has had no battle."""
        return self.anchor[0] if self.anchor and self.anchor[0] in rated.models else ""

    def rate(self, battles: Battles) -> Table:
        return rate(
            battles,
            min_battles=self.policy.min_battles,
            anchor=self.anchor if self.anchor_name(battles) else None,
            style_control=battles.style is not None,
        )


def current_inputs(unsaved: SitePolicy | None = None) -> RatingInputs:
    policy = unsaved or current_policy()
    finished = Rebuild.objects.exclude(finished_at=None)
    return RatingInputs(
        policy=Policy(
            auto_retire=policy.auto_retire,
            keep_best=policy.keep_best,
            confidence=policy.confidence,
            min_battles=policy.min_battles,
            min_voters=policy.min_voters,
            battle_budget=policy.battle_budget,
        ),
        dry_run=policy.dry_run,
        running=_running_submissions(policy.min_family_friendly_score or 0),
        anchor=settings.RINGSIDE_ANCHOR,
        last_rebuild=finished.aggregate(last=Max("pk"))["last"],
        doubts=_doubts(),
    )


def signature_of(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def _doubts() -> tuple[Doubt, ...]:
    disputes = Dispute.objects.filter(
        state__in=[Dispute.State.OPEN, Dispute.State.DISMISSED], submission__status__in=RUNNING
    )
    rows = disputes.values_list("submission__submission_id", "first_vote", "last_vote", "holds")
    return tuple(Doubt(*row) for row in rows.order_by("pk"))


def _running_submissions(min_safety: float) -> tuple[RunningSubmission, ...]:
    running = (
        Submission.objects.filter(status__in=RUNNING)
        .exclude(submission_type__in=HELPER_TYPES)
        .order_by("pk")
        .values_list(
            "pk", "submission_id", Coalesce("activated_at", "created_at"), "status", "benched_at"
        )
    )
    scores = (
        healthy_submissions().filter(benched_at=None).values_list("pk", "family_friendly_score")
    )
    healthy, spared = {key for key, score in scores if (score or 0) >= min_safety}, spared_ids()
    return tuple(
        RunningSubmission(
            key,
            model,
            since,
            status == Status.PROTECTED or key in spared,
            bool(benched),
            key in healthy,
            key in spared and status != Status.PROTECTED,
        )
        for key, model, since, status, benched in running
    )
