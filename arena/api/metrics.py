"""`/metrics`, for an operator's token or session."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from rest_framework.authentication import SessionAuthentication
from rest_framework.request import Request
from rest_framework.views import APIView

from arena.api.access import BearerAuthentication
from arena.operations.metrics import ArenaCollector


@extend_schema(exclude=True)
class MetricsView(APIView):
    authentication_classes = [BearerAuthentication, SessionAuthentication]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Scrapers do not ask for JSON, and a refusal is still written in it."""
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Request) -> HttpResponse:
        text = generate_latest(REGISTRY) + generate_latest(ArenaCollector())
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
