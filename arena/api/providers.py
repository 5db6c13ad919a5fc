"""Saved providers, for operators. No answer holds a key, a header or an address."""

from adrf.views import APIView as AsyncAPIView
from asgiref.sync import sync_to_async
from django.urls import path
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.submissions.schema import request_of
from arena.api.submissions.serializers import (
    OptionalText,
    SubmissionSerializer,
    present,
    shown_submissions,
)
from arena.providers.models import Provider
from arena.providers.saving import (
    NewProvider,
    ProviderChanges,
    change_provider,
    create_provider,
    delete_provider,
    find_provider,
)
from arena.providers.servers import offered_models
from arena.submissions.intake.from_provider import Choice, submit_models


class ProviderSerializer(serializers.Serializer):
    name = serializers.CharField()
    preset = OptionalText()
    has_api_key = serializers.BooleanField(source="api_key")
    has_headers = serializers.BooleanField(source="headers")
    monthly_budget_usd = serializers.FloatField(allow_null=True)
    spent_this_month_usd = serializers.FloatField()
    is_over_budget = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class OfferedPriceSerializer(serializers.Serializer):
    input = serializers.FloatField()
    output = serializers.FloatField()


class OfferedModelSerializer(serializers.Serializer):
    id = serializers.CharField()
    price = OfferedPriceSerializer(allow_null=True)
    capabilities = serializers.ListField(child=serializers.CharField())


class OfferSerializer(serializers.Serializer):
    results = OfferedModelSerializer(many=True)


class SubmittedModelsSerializer(serializers.Serializer):
    results = SubmissionSerializer(many=True)


class ProviderListView(ListAPIView):
    """Saved providers, the oldest first."""

    serializer_class = ProviderSerializer
    queryset = Provider.objects.all()

    @extend_schema(request=request_of(NewProvider), responses={201: ProviderSerializer})
    def post(self, request: Request) -> Response:
        """Save an address and a key that many submissions can share."""
        provider = create_provider(request.data, actor=caller(request))
        return Response(ProviderSerializer(provider).data, status=201)


class ProviderView(APIView):
    @extend_schema(responses=ProviderSerializer)
    def get(self, request: Request, name: str) -> Response:
        """One provider, with what it has cost this month."""
        return Response(ProviderSerializer(find_provider(name)).data)

    @extend_schema(request=request_of(ProviderChanges), responses=ProviderSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """Change its key or budget. Its submissions need no new version."""
        provider = change_provider(find_provider(name), request.data, actor=caller(request))
        return Response(ProviderSerializer(provider).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Forget a provider whose submissions have all failed or been torn down."""
        delete_provider(find_provider(name), actor=caller(request))
        return Response(status=204)


class ModelsView(AsyncAPIView):
    @extend_schema(
        responses={200: OfferSerializer, 502: OpenApiResponse(description="The provider failed.")}
    )
    async def get(self, request: Request, name: str) -> Response:
        """The chat models that the provider offers."""
        models = await offered_models(await sync_to_async(find_provider)(name))
        return Response(OfferSerializer({"results": models}).data)

    @extend_schema(request=request_of(Choice), responses={201: SubmittedModelsSerializer})
    async def post(self, request: Request, name: str) -> Response:
        """Submit several of its models: all of them, or none."""
        return await sync_to_async(_submit)(request, name)


def _submit(request: Request, name: str) -> Response:
    submitted = submit_models(find_provider(name), request.data, actor=caller(request))
    rows = shown_submissions().in_bulk([each.pk for each in submitted])
    shown = present([rows[each.pk] for each in submitted], request)
    return Response({"results": shown}, status=201)


urlpatterns = [
    path("providers/", ProviderListView.as_view(), name="providers"),
    path("providers/<str:name>/", ProviderView.as_view(), name="provider"),
    path("providers/<str:name>/models/", ModelsView.as_view(), name="provider_models"),
]
