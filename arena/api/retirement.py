from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from arena.leaderboard.outlooks import preview_outlooks
from ratings.retirement import Action


class OutlookSerializer(serializers.Serializer):
    submission_id = serializers.CharField(source="submission.submission_id")
    display_name = serializers.CharField(source="submission.display_name")
    action = serializers.ChoiceField([action.value for action in Action])
    reason = serializers.CharField()
    bar = serializers.CharField(help_text="The model it must not fall behind; blank if none.")
    gap = serializers.FloatField(
        allow_null=True, help_text="Its rating less the bar's; a cautious estimate if it is huge."
    )
    error = serializers.FloatField(allow_null=True, help_text="The standard error of `gap`.")
    battles = serializers.IntegerField(help_text="Counted live battles since its activation.")
    voters = serializers.IntegerField(help_text="Distinct voters behind those battles.")
    battles_left = serializers.IntegerField(
        allow_null=True, help_text="About how many more would prove the gap, if it holds."
    )


class PreviewView(GenericAPIView):
    @extend_schema(operation_id="retirement_preview", responses=OutlookSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What the policy would do with each running model now, whether or not it is on."""
        outlooks = self.paginate_queryset(preview_outlooks())
        return self.get_paginated_response(OutlookSerializer(outlooks, many=True).data)


urlpatterns = [path("retirement/preview/", PreviewView.as_view(), name="retirement-preview")]
