from typing import Any

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.common.filters import SliceQuery
from arena.api.common.parsing import StrictSerializer, validated
from arena.api.votes.serializers import ModerationSerializer
from arena.leaderboard.exports.exporting import CONTENT_TYPES, export_response
from arena.leaderboard.imports.importing import upload_file
from arena.leaderboard.imports.models import VoteImport
from arena.leaderboard.imports.views import MAX_BODY_BYTES
from arena.leaderboard.imports.voiding import restore_import, void_import
from ratings.formats import EXPORT_FORMATS
from ratings.formats.writers import EXPORT_LAYOUTS


class ImportFlagSerializer(serializers.Serializer):
    voter = serializers.CharField(help_text="As the file names them.")
    reason = serializers.CharField()


class VoteImportSerializer(serializers.ModelSerializer):
    num_known = serializers.IntegerField(help_text="Votes that the arena already held.")
    skipped = serializers.DictField(child=serializers.IntegerField())
    flagged = ImportFlagSerializer(many=True)
    overlaps = serializers.ListField(
        child=serializers.IntegerField(), help_text="Void imports that held some of its votes."
    )
    state = serializers.CharField(help_text=f"One of {', '.join(VoteImport.State.values)}.")

    class Meta:
        model = VoteImport
        fields = [
            *("id", "name", "state", "progress", "error", "num_read", "num_added", "num_known"),
            *("skipped", "flagged", "exclude_flagged", "created_by", "created_at", "finished_at"),
            *("merge", "text", "num_texts", "voided_at", "overlaps"),
        ]


class VoteUploadSerializer(StrictSerializer):
    file = serializers.FileField()
    exclude_flagged = serializers.BooleanField(default=False, help_text="Ban flagged voters.")
    merge = serializers.BooleanField(
        default=False, help_text="Add votes to this arena's own submissions of the same id."
    )
    text = serializers.BooleanField(default=False, help_text="Keep the conversations.")


class ExportQuery(SliceQuery):
    format = serializers.ChoiceField(EXPORT_FORMATS, default="jsonl")
    layout = serializers.ChoiceField(
        EXPORT_LAYOUTS, default="votes", help_text="`preference` gives rows that TRL trains on."
    )
    text = serializers.BooleanField(default=False, help_text="Include the conversations.")
    model = serializers.CharField(
        default="", allow_blank=True, help_text="Only the votes on the model with this id."
    )


class ImportsView(generics.ListAPIView):
    """Imports, newest first."""

    queryset = VoteImport.objects.defer("model_names")
    serializer_class = VoteImportSerializer
    parser_classes = [MultiPartParser]
    max_body_bytes = MAX_BODY_BYTES

    @extend_schema(request=VoteUploadSerializer, responses={202: VoteImportSerializer})
    def post(self, request: Request) -> Response:
        """Upload a vote file. Poll the import until its state is `done` or `failed`."""
        upload = validated(VoteUploadSerializer, request.data)
        return Response(
            VoteImportSerializer(upload_file(**upload, actor=caller(request))).data, 202
        )


class ImportView(generics.RetrieveAPIView):
    """One import, with its progress or its result."""

    queryset = VoteImport.objects.defer("model_names")
    serializer_class = VoteImportSerializer


class VoidImportView(APIView):
    @extend_schema(request=ModerationSerializer, responses=VoteImportSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Take every vote that this import added out of the ratings."""
        fields = validated(ModerationSerializer, request.data)
        return Response(VoteImportSerializer(void_import(pk, **fields, actor=caller(request))).data)


class RestoreImportView(APIView):
    @extend_schema(request=ModerationSerializer, responses=VoteImportSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Undo a void. Any other reason to exclude a vote still holds."""
        fields = validated(ModerationSerializer, request.data)
        restored = restore_import(pk, **fields, actor=caller(request))
        return Response(VoteImportSerializer(restored).data)


class RefusalsAsJSON(DefaultContentNegotiation):
    """Leaves `format` to the view. DRF would take it for a renderer's name."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class ExportView(APIView):
    content_negotiation_class = RefusalsAsJSON

    @extend_schema(
        parameters=[ExportQuery],
        responses={(200, kind): OpenApiTypes.BINARY for kind in CONTENT_TYPES.values()},
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Every vote, streamed as a file that `ringside rate` and `ringside import` read."""
        query = validated(ExportQuery, request.query_params)
        return export_response(
            query["format"],
            layout=query["layout"],
            model=query["model"],
            text=query["text"],
            among=query["slice"],
            actor=caller(request),
        )


urlpatterns = [
    path("imports/", ImportsView.as_view(), name="imports"),
    path("imports/<int:pk>/", ImportView.as_view(), name="import"),
    path("imports/<int:pk>/void/", VoidImportView.as_view(), name="void_import"),
    path("imports/<int:pk>/restore/", RestoreImportView.as_view(), name="restore_import"),
    path("export/", ExportView.as_view(), name="export"),
]
