"""Rules that span many submissions, and the lock under which they are checked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import Q, QuerySet

from arena.accounts.models import User
from arena.core.database import write_transaction
from arena.core.errors import Conflict
from arena.core.policy import current_policy
from arena.submissions.lookup import is_trusted
from arena.submissions.models import ACTIVE, BlendMember, Submission

_LOCK_NUMBER = 0x52494E47  # "RING"
_sparing: list[Callable[[], set[int]]] = []


@contextmanager
def roster_lock() -> Iterator[None]:
    """A transaction in which nobody else changes which submissions and deployments run.

    Ids, quotas, helpers and capacity are rules over many rows. Changes are rare and take
    milliseconds, so one lock serves them all, and no order of row locks can deadlock.
    SQLite's single writer is that lock already.
    """
    with write_transaction():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_NUMBER])
        yield


def check_quota(actor: User | None) -> None:
    """Refuses a developer one more active submission than allowed. Needs the roster lock."""
    if is_trusted(actor):
        return
    limit = current_policy().max_active_per_developer
    if Submission.objects.filter(owner=actor, status__in=ACTIVE).count() >= limit:
        raise Conflict(
            f"You may have {limit} pending or running submissions (max_active_per_developer);"
            " deactivate one first."
        )


def dependencies_of(submission: Submission) -> QuerySet[Submission]:
    """The helpers and blend members that it needs."""
    helpers = filter(None, (submission.reward_model_id, submission.guard_model_id))
    members = BlendMember.objects.filter(blend=submission).values("member")
    return Submission.objects.filter(Q(pk__in=list(helpers)) | Q(pk__in=members)).order_by("id")


def dependents_of(submission: Submission) -> QuerySet[Submission]:
    """The active submissions that need this one."""
    blends = BlendMember.objects.filter(member=submission).values("blend")
    needing = Q(reward_model=submission) | Q(guard_model=submission) | Q(pk__in=blends)
    return Submission.objects.filter(needing, status__in=ACTIVE).order_by("id")


def spare_from_retirement(selector: Callable[[], set[int]]) -> None:
    """For an app above this one that relies on running submissions. Call it once, at the start."""
    _sparing.append(selector)


def spared_ids() -> set[int]:
    """Primary keys of the submissions that are never auto-retired, though not protected."""
    return {key for selector in _sparing for key in selector()}
