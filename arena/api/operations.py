"""The arena's status, deployments, audit log and `/metrics`."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework import generics, serializers
from rest_framework.authentication import SessionAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import BearerAuthentication
from arena.api.common.parsing import validated
from arena.core.audit import audit_entries
from arena.core.metrics import web_metrics
from arena.core.models import AuditEntry
from arena.operations.deployments import list_deployments
from arena.operations.metrics import ArenaCollector
from arena.operations.overview import current_overview


class QueueHealthSerializer(serializers.Serializer):
    queue = serializers.CharField()
    is_working = serializers.BooleanField()
    seconds_since_job = serializers.FloatField(allow_null=True)


class OverviewSerializer(serializers.Serializer):
    submissions = serializers.DictField(child=serializers.IntegerField(), help_text="By status.")
    models_ready = serializers.IntegerField()
    models_at_risk = serializers.IntegerField()
    live_turns = serializers.IntegerField()
    votes_last_hour = serializers.IntegerField()
    votes_awaiting_rating = serializers.IntegerField()
    open_evaluations = serializers.IntegerField()
    open_reports = serializers.IntegerField()
    flagged_voters = serializers.IntegerField()
    queues = QueueHealthSerializer(many=True)


class DeploymentSerializer(serializers.Serializer):
    name = serializers.CharField()
    engine = serializers.CharField()
    state = serializers.CharField(help_text="waiting, starting, ready or stopping.")
    detail = serializers.CharField(help_text="Why it is not ready.")
    crashes = serializers.IntegerField(help_text="Since it last ran steadily.")
    resident_bytes = serializers.IntegerField(allow_null=True, help_text="Null in a cluster.")
    reserved_bytes = serializers.IntegerField(allow_null=True)
    gpu_counts = serializers.DictField(child=serializers.IntegerField())
    submissions = serializers.ListField(child=serializers.CharField())


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = read_only_fields = ["id", "created_at", "actor", "action", "target", "detail"]


class AuditQuery(serializers.Serializer):
    search = serializers.CharField(max_length=200, allow_blank=True, default="")


class StatusView(APIView):
    @extend_schema(responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """The dashboard's figures."""
        return Response(OverviewSerializer(current_overview()).data)


class DeploymentsView(generics.GenericAPIView):
    @extend_schema(responses=DeploymentSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The deployments, with their health and memory."""
        deployments = self.paginate_queryset(list_deployments())
        return self.get_paginated_response(DeploymentSerializer(deployments, many=True).data)


@extend_schema(parameters=[AuditQuery])
class AuditView(generics.ListAPIView):
    """Who did what, newest first."""

    serializer_class = AuditEntrySerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return audit_entries(validated(AuditQuery, self.request.query_params)["search"])


urlpatterns = [
    path("status/", StatusView.as_view(), name="status"),
    path("deployments/", DeploymentsView.as_view(), name="deployments"),
    path("audit/", AuditView.as_view(), name="audit"),
]


@extend_schema(exclude=True)
class MetricsView(APIView):
    authentication_classes = [BearerAuthentication, SessionAuthentication]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Scrapers do not ask for JSON, and a refusal is still written in it."""
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Request) -> HttpResponse:
        text = generate_latest(web_metrics()) + generate_latest(ArenaCollector())
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
