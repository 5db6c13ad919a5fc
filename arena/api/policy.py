from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.access import caller
from arena.api.parsing import StrictSerializer, validated
from arena.core.models import Policy
from arena.core.policy import POLICY_FIELDS, current_policy, update_policy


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
        return Response(PolicySerializer(update_policy(changes, actor=caller(request))).data)


urlpatterns = [path("policy/", PolicyView.as_view(), name="policy")]
