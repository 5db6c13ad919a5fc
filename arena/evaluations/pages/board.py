"""The evaluation leaderboard and its charts."""

from collections.abc import Sequence

from arena.evaluations.models import Kind, Run
from arena.evaluations.scorecards import Scorecard, scorecards
from arena.leaderboard.charts import Chart, Point, Series, pareto_series
from arena.leaderboard.groups import own_group
from arena.leaderboard.standings import latest_snapshot, standings_of
from arena.submissions.models import HELPER_TYPES, Submission


def ranked_scorecards() -> list[Scorecard]:
    """Best win rate first. One made under other settings cannot be ranked, and comes last."""
    chat_models = Submission.objects.exclude(submission_type__in=HELPER_TYPES)
    cards = scorecards(list(chat_models.exclude(activated_at=None).order_by("-pk")))
    return sorted(cards, key=_win_rate, reverse=True)


def _win_rate(card: Scorecard) -> float:
    score = card.scores[Kind.WIN_RATE]
    return (
        score.run.result["win_rate"]
        if score.run and score.run.result and not score.is_outdated
        else -1
    )


def rating_against_throughput(cards: Sequence[Scorecard]) -> Chart | None:
    """By peak throughput: `throughput_3p7s` is empty for a model that is very fast or slow."""
    standings = standings_of(card.submission for card in cards)
    points = []
    group = own_group(latest_snapshot()) or 0
    for card in cards:
        run, standing = card.scores[Kind.PROFILE].run, standings[card.submission.pk]
        # Ratings compare only within a group of models that have met.
        if run and run.result and not run.result["under_load"] and standing["group"] == group:
            speed, name = run.result["peak_throughput"], card.submission.label
            points.append(Point(speed, standing["elo_rating"], label=name))
    if not points:
        return None
    series = pareto_series(points)
    return Chart("Rating against throughput", "Replies a second, at best", "Rating", series)


def latency_curve(run: Run | None) -> Chart | None:
    if not (run and run.result and (rows := run.result.get("latencies"))):
        return None
    series = [
        Series(name, [Point(row["batch_size"], row[field]) for row in rows])
        for name, field in (("Mean", "latency_mean"), ("90th percentile", "latency_p90"))
    ]
    return Chart("Latency under load", "Concurrent requests", "Seconds for a reply", series)
