"""Votes, voters, reports and disputes. Each has a list, a detail, and a route for each action."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from arena.api.common.access import caller
from arena.api.common.parsing import validated
from arena.api.votes import serializers
from arena.battles.moderation.actions import (
    DISPUTE_ACTIONS,
    REPORT_ACTIONS,
    VOTE_ACTIONS,
    VOTER_ACTIONS,
    Action,
    Actions,
)
from arena.battles.moderation.listings import (
    all_voters,
    list_disputes,
    list_reports,
    list_voters,
    list_votes,
)
from arena.leaderboard.imports.models import published_votes

Listing = Callable[..., QuerySet[Any]]


def _routes(
    noun: str,
    listing: Listing,
    filters: type[Serializer],
    row: type[Serializer],
    actions: Actions,
    *,
    every_row: Listing | None = None,
) -> list[URLPattern]:
    class Rows(generics.GenericAPIView):
        serializer_class = row

        def get_queryset(self) -> QuerySet[Any]:
            return (every_row or listing)()

    @extend_schema(parameters=[filters], description=f"The {noun}s, newest first.")
    class ListView(Rows, generics.ListAPIView):
        def filter_queryset(self, queryset: Any) -> Any:
            # As a plain dict, where an absent boolean is absent and not false.
            chosen = validated(filters, self.request.query_params.dict())
            del chosen["page"], chosen["page_size"]
            return listing(**chosen)

    @extend_schema(description=f"One {noun}.")
    class DetailView(Rows, generics.RetrieveAPIView):
        pass

    def action_view(action: Action) -> Any:
        class ActionView(Rows):
            @extend_schema(request=serializers.ModerationSerializer, description=action.summary)
            def post(self, request: Request, pk: int) -> Response:
                reason = validated(serializers.ModerationSerializer, request.data)["reason"]
                action.perform(self.get_object(), actor=caller(request), reason=reason)
                return Response(row(self.get_object()).data)

        return ActionView.as_view()

    return [
        path(f"{noun}s/", ListView.as_view(), name=f"{noun}s"),
        path(f"{noun}s/<int:pk>/", DetailView.as_view(), name=f"{noun}_detail"),
        *(
            path(f"{noun}s/<int:pk>/{name}/", action_view(action), name=f"{name}_{noun}")
            for name, action in actions.items()
        ),
    ]


def _list_published_votes(**filters: Any) -> QuerySet[Any]:
    return list_votes(**filters) & published_votes()


urlpatterns = [
    *_routes(
        "vote",
        _list_published_votes,
        serializers.VoteFilters,
        serializers.StoredVoteSerializer,
        VOTE_ACTIONS,
    ),
    *_routes(
        "voter",
        list_voters,
        serializers.VoterFilters,
        serializers.VoterSerializer,
        VOTER_ACTIONS,
        every_row=all_voters,
    ),
    *_routes(
        "report",
        list_reports,
        serializers.ReportFilters,
        serializers.ReportedReplySerializer,
        REPORT_ACTIONS,
    ),
    *_routes(
        "dispute",
        list_disputes,
        serializers.DisputeFilters,
        serializers.DisputeSerializer,
        DISPUTE_ACTIONS,
    ),
]
