from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import IsAnyone, caller
from arena.api.common.parsing import validated
from arena.api.leaderboard import LeaderboardQuery
from arena.api.studies.serializers import key_field
from arena.core.errors import InvalidInput
from arena.leaderboard.board import Board
from arena.leaderboard.comparing import compare_on_board
from arena.leaderboard.slices.snapshots import asker_of
from arena.studies.managing import find_study
from arena.studies.models import Study
from arena.studies.results.decisions import Results
from arena.studies.results.progress import progress_of
from arena.submissions.models import Submission
from ratings.compare import DEFAULT_MARGIN


class CompareQuery(LeaderboardQuery):
    a = serializers.CharField(max_length=200, help_text="A submission's id, or a study's model.")
    b = serializers.CharField(max_length=200)
    margin = serializers.FloatField(
        min_value=0,
        max_value=1000,
        default=DEFAULT_MARGIN,
        help_text="Two models within this many Elo are equivalent.",
    )
    study = key_field(required=False, help_text="Use this study's votes, and not the board's.")


class ComparisonSerializer(serializers.Serializer):
    gap = serializers.FloatField(allow_null=True, help_text="a's rating less b's, in Elo.")
    lower = serializers.FloatField(allow_null=True)
    upper = serializers.FloatField(allow_null=True)
    verdict = serializers.CharField(help_text="`a`, `b`, `equivalent` or `undecided`.")
    votes_left = serializers.IntegerField(allow_null=True)
    voters_needed = serializers.IntegerField(required=False, help_text="Beyond the study's own.")
    prompts_needed = serializers.IntegerField(required=False, help_text="Beyond the study's own.")
    judge_only = serializers.BooleanField(required=False)
    final = serializers.BooleanField(required=False, help_text="The study expects no more votes.")


class CompareView(APIView):
    permission_classes = [IsAnyone]

    @extend_schema(parameters=[CompareQuery], responses=ComparisonSerializer)
    def get(self, request: Request) -> Response:
        """Which of two models is better. It may be polled without raising its 5% of error."""
        filters = validated(CompareQuery, request.query_params)
        a, b, margin = (filters.pop(name) for name in ("a", "b", "margin"))
        if not margin >= 0:
            raise InvalidInput({"margin": "A valid number is required."})
        if a == b:
            raise InvalidInput({"b": "Choose two different models."})
        if (study_id := filters.pop("study", None)) is None:
            _require_submissions(a=a, b=b)
            board = Board(**filters, asker=asker_of(request))
            return Response(asdict(compare_on_board(board, a, b, margin=margin)))
        if not request.user.is_authenticated:
            raise NotAuthenticated
        filters |= asdict(filters.pop("slice"))
        category = filters.pop("category")
        if chosen := [name for name, value in filters.items() if value]:
            raise InvalidInput(dict.fromkeys(chosen, "This filter is for the board, not a study."))
        study = find_study(study_id, caller(request))
        return Response(_in_study(study, a, b, margin, category))


def _require_submissions(**ids: str) -> None:
    known = Submission.objects.filter(submission_id__in=ids.values())
    found = set(known.values_list("submission_id", flat=True))
    if unknown := [side for side, name in ids.items() if name not in found]:
        raise InvalidInput(dict.fromkeys(unknown, "No model has this id."))


def _in_study(study: Study, a: str, b: str, margin: float, category: str) -> dict[str, Any]:
    results = Results(study, category=category)
    decision = results.decide(a, b, margin=margin)
    return asdict(decision.comparison) | {
        "voters_needed": decision.voters_needed,
        "prompts_needed": decision.prompts_needed,
        "judge_only": results.is_judge_only,
        "final": progress_of(results).is_final,
    }
