"""What a model's latest replies cost, how long they took, and how many were cut or failed.

A model's figures appear and move only with a vote or an outage. If they moved with a reply, the
board would tell a voter which two models they are about to judge.
"""

from statistics import fmean, median
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q
from django.utils import timezone

from arena.battles.models import Failure, Reply, Vote
from arena.core.database import write_transaction
from arena.submissions.models import Submission
from inference.providers.pricing import Price

FIGURE_FIELDS = ("cost_per_reply", "latency_p50", "cut_rate", "failure_rate")
LATEST_REPLIES = 500


def refresh_reply_figures() -> None:
    """A job of its own, so that rating a vote reads no reply."""
    newest = Vote.objects.aggregate(pk=Max("pk"))["pk"] or 0
    seen = Submission.objects.aggregate(pk=Max("figures_vote_id"))["pk"] or 0
    # After a forfeit that does not count, the battle is still blind.
    revealing = Vote.objects.filter(Q(is_forfeit=False) | Q(excluded_reason=""))
    votes = revealing.filter(pk__gt=seen, pk__lte=newest)
    as_a, as_b = (revealing.filter(**{f"submission_{side}": OuterRef("pk")}) for side in "ab")
    has_replied = Exists(Reply.objects.filter(submission=OuterRef("pk")))
    is_stale = Q(has_replied, Exists(as_a) | Exists(as_b), figures_at=None)
    has_a_vote = Q(pk__in=votes.values("submission_a")) | Q(pk__in=votes.values("submission_b"))
    outages = Failure.objects.filter(submission=OuterRef("pk"), cause=Failure.Cause.OUTAGE)
    first_outage = Q(figures_at=None) & Exists(outages)
    new_outage = Exists(outages.filter(created_at__gt=OuterRef("figures_at")))
    rows = Submission.objects.filter(is_stale | has_a_vote | first_outage | new_outage).only(
        "price"
    )
    due = [(row, _figures(row)) for row in rows]
    if not due:
        return
    with write_transaction():
        for row, figures in due:
            Submission.objects.filter(pk=row.pk).update(
                **figures, figures_at=timezone.now(), figures_vote_id=newest
            )


def _figures(submission: Submission) -> dict[str, float | None]:
    latest = Reply.objects.filter(submission=submission).order_by("-pk")
    columns = (
        "cost_usd",
        "input_tokens",
        "output_tokens",
        "total_seconds",
        "finish_reason",
        "created_at",
    )
    replies = list(latest.values_list(*columns, named=True)[:LATEST_REPLIES])
    price = Price.model_construct(**submission.price) if submission.price else None
    costs = [cost for reply in replies if (cost := _cost(reply, price)) is not None]
    seconds = [reply.total_seconds for reply in replies if reply.total_seconds is not None]
    cuts = [reply.finish_reason == "length" for reply in replies if reply.finish_reason]
    return {
        "cost_per_reply": fmean(costs) if costs else None,
        "latency_p50": median(seconds) if seconds else None,
        "cut_rate": fmean(cuts) if cuts else None,
        "failure_rate": _failure_rate(submission, replies),
    }


def _failure_rate(submission: Submission, replies: list[Any]) -> float | None:
    """Over the time that these replies span. A message that did not fit is no failure."""
    failures = Failure.objects.filter(submission=submission).exclude(cause=Failure.Cause.TOO_LONG)
    if len(replies) == LATEST_REPLIES:
        failures = failures.filter(created_at__gte=replies[-1].created_at)
    failed = failures.count()
    # The replies of 0.1.0 have no finish reason, and its failures were not recorded.
    requests = failed + sum(bool(reply.finish_reason) for reply in replies)
    return failed / requests if requests else None


def _cost(reply: Any, price: Price | None) -> float | None:
    """A price that was given later counts for the replies before it."""
    if reply.cost_usd is not None or not price or None in (reply.input_tokens, reply.output_tokens):
        return reply.cost_usd
    return price.cost_usd(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
