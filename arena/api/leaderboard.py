from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import IsAnyone, caller
from arena.api.common.filters import SliceQuery
from arena.api.common.parsing import validated
from arena.leaderboard.board import SIZES, SORTS, STATUSES, Board
from arena.leaderboard.compute.recompute import request_rebuild
from arena.leaderboard.slices.snapshots import asker_of
from arena.submissions.models import Status


class StandingSerializer(serializers.Serializer):
    rank = serializers.IntegerField(
        read_only=True, allow_null=True, help_text="By `celo_rating`, within its `group`."
    )
    rank_best = serializers.IntegerField(read_only=True, allow_null=True)
    rank_worst = serializers.IntegerField(read_only=True, allow_null=True)
    elo_rating = serializers.FloatField(read_only=True, allow_null=True)
    elo_lower = serializers.FloatField(read_only=True, allow_null=True)
    elo_upper = serializers.FloatField(read_only=True, allow_null=True)
    celo_rating = serializers.FloatField(
        read_only=True, allow_null=True, help_text="The lower end of the 95% interval."
    )
    provisional = serializers.BooleanField(read_only=True)
    num_battles = serializers.IntegerField(read_only=True)
    num_wins = serializers.IntegerField(read_only=True)
    num_ties = serializers.IntegerField(read_only=True)
    num_losses = serializers.IntegerField(read_only=True)
    win_ratio = serializers.FloatField(read_only=True, allow_null=True)
    group = serializers.IntegerField(
        read_only=True,
        allow_null=True,
        help_text="Ratings compare only within a group, which battles connect. 0 is the largest.",
    )


class LeaderboardRowSerializer(StandingSerializer):
    submission_id = serializers.CharField(read_only=True)
    display_name = serializers.CharField(read_only=True)
    status = serializers.ChoiceField(Status.choices, read_only=True)
    attempts = serializers.IntegerField(read_only=True, help_text="Submissions with this name.")
    developer_uid = serializers.CharField(read_only=True)
    model_size = serializers.CharField(read_only=True, allow_null=True)
    disputed = serializers.BooleanField(
        read_only=True, help_text="Guests' votes have shifted its score, and await an operator."
    )
    cost_per_reply = serializers.FloatField(
        read_only=True, allow_null=True, help_text="US dollars, over its latest replies in battles."
    )
    latency_p50 = serializers.FloatField(
        read_only=True, allow_null=True, help_text="Median seconds to the end of those replies."
    )
    cut_rate = serializers.FloatField(
        read_only=True, allow_null=True, help_text="The share of them that met a token limit."
    )
    failure_rate = serializers.FloatField(
        read_only=True, allow_null=True, help_text="The share of its latest requests with no reply."
    )
    running_rank_best = serializers.IntegerField(
        read_only=True, allow_null=True, help_text="Among the running models, if it is one."
    )
    running_rank_worst = serializers.IntegerField(read_only=True, allow_null=True)


class LeaderboardQuery(SliceQuery):
    status = serializers.ChoiceField(list(STATUSES), required=False)
    style_control = serializers.BooleanField(
        required=False, help_text="Take out what length and formatting explain."
    )
    size = serializers.ChoiceField(list(SIZES), required=False)
    developer = serializers.CharField(required=False, max_length=200)
    search = serializers.CharField(required=False, max_length=200)
    sort = serializers.ChoiceField(SORTS, required=False)


class LeaderboardView(GenericAPIView):
    permission_classes = [IsAnyone]

    @extend_schema(
        operation_id="leaderboard_list",
        parameters=[LeaderboardQuery],
        responses=LeaderboardRowSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        """The best `celo_rating` first, retired models included."""
        query = request.query_params.copy()
        for name in ("page", "page_size"):
            query.pop(name, None)
        board = Board(**validated(LeaderboardQuery, query), asker=asker_of(request))
        rows = self.paginate_queryset(board.rows())
        return self.get_paginated_response(LeaderboardRowSerializer(rows, many=True).data)


class QueuedSerializer(serializers.Serializer):
    queued = serializers.BooleanField()


class RecomputeView(APIView):
    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: QueuedSerializer})
    def post(self, request: Request) -> Response:
        """Queue a rebuild of all ratings from the votes. New votes are rated without it."""
        request_rebuild(actor=caller(request))
        return Response({"queued": True}, status=status.HTTP_202_ACCEPTED)


urlpatterns = [
    path("leaderboard/", LeaderboardView.as_view(), name="leaderboard"),
    path("ratings/recompute/", RecomputeView.as_view(), name="recompute"),
]
