from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.common.parsing import validated
from arena.api.evaluations import serializers as schema
from arena.evaluations.configuration import update_setup
from arena.evaluations.models import OutputSet, PromptSet, Setup
from arena.evaluations.pages.views import attachment
from arena.evaluations.running import runs
from arena.evaluations.running.plans import current_setup
from arena.evaluations.sets import library

_FILE = {200: {"type": "array", "items": {"type": "object"}}}


class EvaluationsView(ListAPIView):
    """Every run, newest first."""

    serializer_class = schema.EvaluationSerializer
    queryset = runs.all_runs()

    @extend_schema(request=schema.NewEvaluationSerializer, responses={201: serializer_class})
    def post(self, request: Request) -> Response:
        """Start a run. One of the kind `agreement` sends voters' conversations to the judge."""
        fields = validated(schema.NewEvaluationSerializer, request.data)
        run = runs.start_run(**fields, actor=caller(request))
        return Response(schema.EvaluationSerializer(run).data, status=201)


class EvaluationView(APIView):
    @extend_schema(responses=schema.EvaluationSerializer)
    def get(self, request: Request, run_id: int) -> Response:
        """A run's progress, and its figures once it has ended."""
        return Response(schema.EvaluationSerializer(runs.find_run(run_id)).data)


class CancelView(APIView):
    @extend_schema(request=None, responses=schema.EvaluationSerializer)
    def post(self, request: Request, run_id: int) -> Response:
        """Stop a run. Its replies and verdicts are kept for the next."""
        run = runs.cancel_run(runs.find_run(run_id), actor=caller(request))
        return Response(schema.EvaluationSerializer(run).data)


class ResultsView(ListAPIView):
    """What each prompt of a run has given so far."""

    serializer_class = schema.EvaluationResultSerializer

    def get_queryset(self) -> Any:
        items = runs.find_run(self.kwargs["run_id"]).items
        return items.filter(done=True).select_related("prompt")


class DownloadView(APIView):
    @extend_schema(responses=_FILE)
    def get(self, request: Request, run_id: int, what: str) -> HttpResponse:
        """The run as one of AlpacaEval's files."""
        return attachment(run_id, what)


@extend_schema(
    request=schema.EvaluationSettingsSerializer, responses=schema.EvaluationSettingsSerializer
)
class SettingsView(APIView):
    def get(self, request: Request) -> Response:
        """The judge, baseline, safety classifier, prompt sets and sample sizes."""
        return _settings(current_setup())

    def patch(self, request: Request) -> Response:
        """Change some of them. The scores that depend on them are measured again."""
        changes = validated(schema.EvaluationSettingsSerializer, request.data)
        return _settings(update_setup(changes, actor=caller(request)))


def _settings(setup: Setup) -> Response:
    values = {field.name: getattr(setup, field.name) for field in Setup._meta.fields}
    if judge := setup.judge:
        values["judge"] = judge.submission
        endpoint = {"base_url": judge.address, "model": judge.model}
        values["judge_endpoint"] = None if judge.submission else endpoint
    return Response(schema.EvaluationSettingsSerializer(values).data)


class SetsView(ListAPIView):
    parser_classes = [MultiPartParser]
    max_body_bytes = library.MAX_UPLOAD_BYTES

    def store(self, request: Request, add: Any) -> Response:
        fields = validated(schema.SetUploadSerializer, request.data)
        added = add(fields.pop("file"), **fields, actor=caller(request))
        return Response(self.get_serializer(added).data, status=201)


class PromptSetsView(SetsView):
    """Every version of every prompt set."""

    serializer_class = schema.PromptSetSerializer

    def get_queryset(self) -> Any:
        return library.all_prompt_sets()

    @extend_schema(request=schema.SetUploadSerializer, responses={201: serializer_class})
    def post(self, request: Request) -> Response:
        """Add prompts from CSV, .xlsx, JSON or JSON Lines."""
        return self.store(request, library.add_prompt_set)


class OutputSetsView(SetsView):
    """Stored outputs, which can be the baseline."""

    serializer_class = schema.OutputSetSerializer
    queryset = OutputSet.objects.all()

    @extend_schema(request=schema.SetUploadSerializer, responses={201: serializer_class})
    def post(self, request: Request) -> Response:
        """Add an AlpacaEval outputs file."""
        return self.store(request, library.add_output_set)


class SetView(RetrieveAPIView):
    @extend_schema(request=schema.SetChangeSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Make this version public or private."""
        stored, changes = self.get_object(), validated(schema.SetChangeSerializer, request.data)
        if "public" in changes:
            library.set_public(stored, changes["public"], actor=caller(request))
        return Response(self.get_serializer(stored).data)


class PromptSetView(SetView):
    """One version of a prompt set."""

    serializer_class = schema.PromptSetSerializer
    queryset = PromptSet.objects.all()


class OutputSetView(SetView):
    """One version of stored outputs."""

    serializer_class = schema.OutputSetSerializer
    queryset = OutputSet.objects.all()


urlpatterns = [
    path("evaluations/", EvaluationsView.as_view(), name="evaluations"),
    path("evaluations/settings/", SettingsView.as_view()),
    path("evaluations/prompt-sets/", PromptSetsView.as_view()),
    path("evaluations/prompt-sets/<int:pk>/", PromptSetView.as_view()),
    path("evaluations/output-sets/", OutputSetsView.as_view()),
    path("evaluations/output-sets/<int:pk>/", OutputSetView.as_view()),
    path("evaluations/<int:run_id>/", EvaluationView.as_view()),
    path("evaluations/<int:run_id>/cancel/", CancelView.as_view()),
    path("evaluations/<int:run_id>/results/", ResultsView.as_view()),
    path("evaluations/<int:run_id>/outputs/", DownloadView.as_view(), {"what": "outputs"}),
    path("evaluations/<int:run_id>/annotations/", DownloadView.as_view(), {"what": "annotations"}),
]
