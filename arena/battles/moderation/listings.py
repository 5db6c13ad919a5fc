"""What operators look through. Each list is newest first, and a filter of None is left out."""

from datetime import datetime
from typing import Any

from django.db.models import F, Func, IntegerField, OuterRef, Q, QuerySet, Subquery

from arena.battles.models import Dispute, Report, Vote, Voter
from arena.submissions.lookup import submissions_named
from ratings.formats.labels import fold

STANDINGS = {
    "flagged": Q(flagged_at__isnull=False, banned_at=None),
    "banned": Q(banned_at__isnull=False),
    "cleared": Q(cleared_at__isnull=False, banned_at=None),
}


def list_votes(
    *,
    counted: bool | None = None,
    excluded_reason: str | None = None,
    voter: int | None = None,
    submission: str | None = None,
    category: str | None = None,
    imported: bool | None = None,
    since: datetime | None = None,
) -> QuerySet[Vote]:
    votes = Vote.objects.filter(
        _whether(Q(excluded_reason=""), counted),
        _whether(Q(battle=None), imported),
        _given(excluded_reason=excluded_reason, created_at__gte=since),
        _given(voter=voter) | _given(source=voter),
    )
    if category is not None:
        votes = votes.filter(in_category(category))
    if submission is not None:
        models = submissions_named(submission)
        votes = votes.filter(Q(submission_a__in=models) | Q(submission_b__in=models))
    named = votes.annotate(
        model_a=F("submission_a__submission_id"), model_b=F("submission_b__submission_id")
    )
    return named.order_by("-id")


def in_category(category: str) -> Q:
    """In any letter case, which SQLite can tell only for ASCII."""
    spellings = Vote.objects.values_list("category", flat=True).distinct()
    return Q(category__in=[each for each in spellings if fold(each) == fold(category)])


def list_voters(
    *,
    flagged: bool | None = None,
    banned: bool | None = None,
    kind: str | None = None,
    name: str | None = None,
) -> QuerySet[Voter]:
    """Networks are listed only when asked for, by their kind or their standing."""
    voters = all_voters(name=name).filter(
        _whether(Q(flagged_at__isnull=False), flagged),
        _whether(Q(banned_at__isnull=False), banned),
        _given(kind=kind),
    )
    return voters if kind or flagged or banned else voters.exclude(kind=Voter.Kind.NETWORK)


def all_voters(*, name: str | None = None) -> QuerySet[Voter]:
    votes = Vote.objects.filter(Q(voter=OuterRef("pk")) | Q(source=OuterRef("pk")))
    voters = Voter.objects.filter(
        (_given(name=name) & Q(user=None)) | _given(user__username=name) if name else Q(),
    )
    return (
        voters.annotate(
            num_votes=_count(votes), num_excluded=_count(votes.exclude(excluded_reason=""))
        )
        .select_related("user")
        .order_by("-id")
    )


def list_reports(*, resolved: bool | None = None) -> QuerySet[Report]:
    reports = Report.objects.filter(_whether(Q(resolved_at__isnull=False), resolved))
    return (
        reports.select_related("turn", "submission")
        .prefetch_related("turn__replies")
        .annotate(voter=F("turn__battle__conversation__voter"))
        .order_by("-id")
    )


def list_disputes(*, state: str | None = None) -> QuerySet[Dispute]:
    return Dispute.objects.filter(_given(state=state)).select_related("submission").order_by("-id")


def known_name(voter: Voter) -> str:
    """An account's user name, or the id that a product or file gave. A guest has none."""
    if voter.kind in (Voter.Kind.PRODUCT, Voter.Kind.IMPORTED):
        return voter.name
    return voter.user.username if voter.user else ""


def _whether(condition: Q, wanted: bool | None) -> Q:
    if wanted is None:
        return Q()
    return condition if wanted else ~condition


def _given(**lookups: Any) -> Q:
    return Q(**{lookup: value for lookup, value in lookups.items() if value is not None})


def _count(votes: QuerySet[Vote]) -> Subquery:
    """A subquery counts only for the rows of one page, where a join would count for all."""
    return Subquery(votes.values(count=Func("pk", function="COUNT", output_field=IntegerField())))
