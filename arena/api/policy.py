from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.common.parsing import StrictSerializer, validated
from arena.core.models import Policy
from arena.core.policy import POLICY_FIELDS, current_policy
from arena.leaderboard.retirement.risk import preview_risks
from arena.operations.policy import change_policy
from ratings.retirement import Action


class PolicySerializer(StrictSerializer, serializers.ModelSerializer):
    class Meta:
        model = Policy
        fields = POLICY_FIELDS


@extend_schema(request=PolicySerializer, responses=PolicySerializer)
class PolicyView(APIView):
    def get(self, request: Request) -> Response:
        """The rules for retirement, matchmaking and admission."""
        return Response(PolicySerializer(current_policy()).data)

    def patch(self, request: Request) -> Response:
        """Change some of the rules. They apply at once."""
        changes = validated(PolicySerializer, request.data, partial=True)
        return Response(PolicySerializer(change_policy(changes, actor=caller(request))).data)


@extend_schema_serializer(component_name="Outlook")  # Generated clients hold this name.
class RetirementRiskSerializer(serializers.Serializer):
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
    @extend_schema(operation_id="retirement_preview", responses=RetirementRiskSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What the policy would do with each running model now, whether or not it is on."""
        risks = self.paginate_queryset(preview_risks())
        return self.get_paginated_response(RetirementRiskSerializer(risks, many=True).data)


urlpatterns = [
    path("policy/", PolicyView.as_view(), name="policy"),
    path("retirement/preview/", PreviewView.as_view(), name="retirement-preview"),
]
