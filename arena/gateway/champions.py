"""Who the champions are, and an operator's pin. `succession` changes them by proof."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import actor_name, record_action
from arena.core.errors import Conflict
from arena.core.policy import current_policy
from arena.gateway.keys import approved_submissions
from arena.gateway.models import Key, Reign
from arena.gateway.state.freshness import announce_change
from arena.leaderboard.retirement.review import request_review
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import HELPER_TYPES, RUNNING, Submission


def current_reigns() -> QuerySet[Reign]:
    return Reign.objects.filter(until=None).select_related("submission")


def current_reign(tag: str = "") -> Reign | None:
    return current_reigns().filter(tag=tag, key=None).first()


def champion_ids() -> set[int]:
    return set(current_reigns().values_list("submission", flat=True))


def own_champion(key: Key) -> Reign | None:
    """That of a key whose models lack the champion."""
    return current_reigns().filter(key=key).first()


def servable_submissions() -> QuerySet[Submission]:
    """The running chat models that pass the policy's safety threshold, approved or not."""
    running = Submission.objects.filter(status__in=RUNNING).exclude(
        submission_type__in=HELPER_TYPES
    )
    minimum = current_policy().min_family_friendly_score
    return running.filter(family_friendly_score__gte=minimum) if minimum else running


def pin_champion(submission: Submission | None, *, actor: User | None) -> None:
    """Once unpinned, it stays until a challenger is proven better."""
    require_operator(actor)
    with roster_lock():
        reign = current_reign()
        pinned = reign.submission if reign and reign.is_pinned else None
        if submission == pinned:
            return
        if submission:
            _require_servable(submission)
            crown(submission.pk, f"{actor_name(actor)} pinned it.", is_pinned=True)
        elif pinned:
            crown(pinned.pk, f"{actor_name(actor)} unpinned it.")
        action = "pin champion" if submission else "unpin champion"
        record_action(actor, action, target=submission or pinned)
        request_review()


def crown(
    submission_id: int | None, reason: str, *, tag: str = "", key_id: int | None = None, **row: Any
) -> None:
    """Ends a reign, and begins the next if there is one. The caller holds the roster lock."""
    now = timezone.now()
    Reign.objects.filter(tag=tag, key=key_id, until=None).update(until=now)
    if submission_id is not None:
        Reign.objects.create(
            tag=tag, key_id=key_id, submission_id=submission_id, reason=reason, since=now, **row
        )
    announce_change()


def _require_servable(submission: Submission) -> None:
    if not servable_submissions().filter(pk=submission.pk).exists():
        raise Conflict(f"{submission} is not a running chat model, or is below the safety minimum.")
    if not approved_submissions().filter(pk=submission.pk).exists():
        raise Conflict(f"Approve {submission} for products first.")
