from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from arena.battles.models import Exclusion
from arena.core.policy import current_policy
from arena.core.web.polling import render_live
from arena.leaderboard.board import Board
from arena.leaderboard.charts import Axis
from arena.leaderboard.comparing import compare_on_board
from arena.leaderboard.compute.history import history_chart
from arena.leaderboard.models import DryRun, Snapshot
from arena.leaderboard.pages.forms import BoardForm, PairForm, chosen_filters
from arena.leaderboard.pages.matchups import matchup_of, matrix_of
from arena.leaderboard.pages.value import rating_against_cost, rating_against_latency
from arena.leaderboard.retirement.risk import latest_risks, retirement_events
from arena.leaderboard.slices.forms import FILTERS
from arena.leaderboard.slices.snapshots import asker_of
from arena.leaderboard.standings import latest_snapshot, standings_in
from arena.submissions.models import StatusChange, Submission
from ratings.retirement import Action

ROWS_PER_PAGE = 100
MODELS_IN_THE_MATRIX = 12
MODELS_SUGGESTED = 500
RETIREMENTS_PER_PAGE = 25


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    def results(board: Board) -> dict[str, Any]:
        rows = board.rows(by_group=True)
        page = Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
        return {
            "page": page,
            "axis": _rating_axis(list(page)),
            "has_sizes": any(row.model_num_parameters for row in page),
            "has_replies": any(row.latency_p50 is not None for row in page),
            "excluded": _exclusions(board.snapshot),
        }

    return _board_page(request, "index", results)


@require_safe
def matrix(request: HttpRequest) -> HttpResponse:
    def results(board: Board) -> dict[str, Any]:
        keys = board.rows(by_group=True).filter(num_battles__gt=0).values_list("pk", flat=True)
        standings = standings_in(board.snapshot, list(keys[:MODELS_IN_THE_MATRIX]))
        return {"matrix": matrix_of(standings), "num_models": keys.count()}

    return _board_page(request, "matrix", results)


@require_safe
def cost(request: HttpRequest) -> HttpResponse:
    def results(board: Board) -> dict[str, Any]:
        rows = list(board.rows().filter(num_battles__gt=0).exclude(latency_p50=None))
        charts = {"cost": rating_against_cost(rows), "latency": rating_against_latency(rows)}
        return {"rows": rows, **charts}

    return _board_page(request, "cost", results)


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    filters = BoardForm(request.GET)
    board = filters.board(asker_of(request))
    # The other filters only hide rows.
    board = Board(slice=board.slice, style_control=board.style_control, asker=board.asker)
    rated = board.rows(by_group=True).filter(num_battles__gt=0)
    suggested = list(rated[:MODELS_SUGGESTED])
    form = PairForm({side: request.GET.get(side, "") for side in "ab"})
    context: dict[str, Any] = {"form": form, "suggested": suggested}
    context["filters"] = chosen_filters(request.GET).items()
    context["applied"] = [
        filters[name] for name in (*FILTERS, "style_control") if request.GET.get(name)
    ]
    if standings := form.standings(board.snapshot, best_first=suggested):
        matchup = matchup_of(*standings)
        context |= {
            "pair": standings,
            "matchup": matchup,
            "lead": matchup.leader_first(),
            "comparison": compare_on_board(board, *(s.submission.submission_id for s in standings)),
            "axis": _rating_axis(standings),
            "history": history_chart(*standings),
        }
    return render(request, "leaderboard/compare.html", context)


@require_safe
def retirements(request: HttpRequest) -> HttpResponse:
    def context() -> dict[str, Any]:
        risks = list(latest_risks())
        return {
            "policy": current_policy(),
            "at_risk": [each for each in risks if each.action != Action.KEEP],
            "safe": [each for each in risks if each.action == Action.KEEP],
            "dry_runs": dry_runs.select_related("submission")[:RETIREMENTS_PER_PAGE],
            "page": Paginator(retirement_events(), RETIREMENTS_PER_PAGE).get_page(
                request.GET.get("page")
            ),
        }

    dry_runs = DryRun.objects.order_by("-pk")
    version = f"{getattr(latest_snapshot(), 'pk', 0)}-{dry_runs.count()}"
    return _live_page(request, "retirements", version, context)


@require_safe
def method(request: HttpRequest) -> HttpResponse:
    policy = current_policy()
    context = {
        "policy": policy,
        "confidence": f"{100 * policy.confidence:g}%",
        "anchor": settings.RINGSIDE_ANCHOR,
        "reasons": Exclusion.labels,
    }
    return render(request, "leaderboard/method.html", context)


def _board_page(
    request: HttpRequest, name: str, results: Callable[[Board], dict[str, Any]]
) -> HttpResponse:
    form = BoardForm(request.GET)
    board = form.board(asker_of(request))

    def context() -> dict[str, Any]:
        if "HX-Request" not in request.headers:
            form.offer_choices()
        # The tabs' links carry the filters, so a change of filter redraws them too.
        is_filtering = request.headers.get("HX-Trigger") == "board-filters"
        shared = {"form": form, "board": board, "snapshot": board.snapshot}
        return shared | {"is_filtering": is_filtering} | results(board)

    figures_at = Submission.objects.aggregate(at=Max("figures_at"))["at"]
    version = f"{getattr(board.snapshot, 'pk', 0)}-{figures_at and figures_at.timestamp()}"
    return _live_page(request, name, version, context)


def _live_page(
    request: HttpRequest, name: str, version: object, context: Callable[[], dict[str, Any]]
) -> HttpResponse:
    return render_live(
        request,
        "leaderboard/board/_live.html",
        lambda: context() | {"results_template": f"leaderboard/board/_{name}_results.html"},
        page=f"leaderboard/board/{name}.html",
        version=f"{version}-{StatusChange.objects.aggregate(last=Max('pk'))['last']}",
    )


def _rating_axis(rows: Sequence[Any]) -> Axis | None:
    """Among settled models, a newcomer's wide bar runs off the axis instead of squeezing theirs."""
    rated = [row for row in rows if row.num_battles]
    settled = [row for row in rated if not row.provisional]
    whole = settled if len(settled) > 1 else rated
    ends = [end for row in whole for end in (row.elo_lower, row.elo_upper)]
    return Axis.around(ends) if ends else None


def _exclusions(snapshot: Snapshot | None) -> list[tuple[str, int]]:
    counts = snapshot.excluded if snapshot else {}
    ordered = sorted(counts, key=lambda reason: -counts[reason])
    return [(Exclusion.explain(reason), counts[reason]) for reason in ordered]
