from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import IsDeveloper, caller
from arena.api.common.parsing import JSONParser, validated
from arena.api.studies import serializers as schema
from arena.api.studies.compare import CompareView
from arena.studies import managing, voting
from arena.studies.making.creation import MAX_BODY_BYTES, Draft, create_study
from arena.studies.making.preparing import resume_runs
from arena.studies.models import Invitation, Study
from arena.studies.results import downloads


class StudiesView(ListAPIView):
    """The caller's studies, newest first. Operators see everyone's."""

    permission_classes = [IsDeveloper]
    parser_classes = [JSONParser, MultiPartParser]
    serializer_class = schema.StudySummarySerializer
    queryset = Study.objects.none()
    max_body_bytes = MAX_BODY_BYTES

    def get_queryset(self) -> Any:
        studies = managing.studies_of(caller(self.request))
        return studies.defer("grid").prefetch_related("candidates")

    @extend_schema(request=schema.NewStudySerializer, responses={201: schema.StudySerializer})
    def post(self, request: Request) -> Response:
        """Make a study, from stored sets as JSON, or from files as a multipart form."""
        draft = Draft(**validated(schema.NewStudySerializer, request.data))
        study = create_study(draft, actor=caller(request))
        return Response(schema.describe_study(study, request), status=201)


class OfStudy(APIView):
    permission_classes = [IsDeveloper]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.study = managing.find_study(kwargs["study_id"], caller(request))

    def described(self) -> Response:
        return Response(schema.describe_study(self.study, self.request))


class StudyView(OfStudy):
    @extend_schema(responses=schema.StudySerializer)
    def get(self, request: Request, study_id: int) -> Response:
        """Its progress and its results so far."""
        return self.described()

    @extend_schema(request=schema.StudyChangeSerializer, responses=schema.StudySerializer)
    def patch(self, request: Request, study_id: int) -> Response:
        """Close it to votes, or open it again."""
        changes = validated(schema.StudyChangeSerializer, request.data)
        if "closed" in changes:
            managing.set_closed(self.study, changes["closed"], actor=caller(request))
        return self.described()

    @extend_schema(responses={204: None})
    def delete(self, request: Request, study_id: int) -> Response:
        """Delete it, with its text and its votes."""
        managing.delete_study(self.study, actor=caller(request))
        return Response(status=204)


@extend_schema(request=None, responses=schema.StudySerializer)
class ResumeView(OfStudy):
    def post(self, request: Request, study_id: int) -> Response:
        """Ask a model or the judge again, after an outage."""
        resume_runs(self.study)
        return self.described()


@extend_schema(request=None, responses=schema.StudySerializer)
class RenewLinkView(OfStudy):
    def post(self, request: Request, study_id: int) -> Response:
        """Replace the shared link. Those who have joined keep their own."""
        managing.renew_link(self.study, actor=caller(request))
        return self.described()


class NextView(OfStudy):
    @extend_schema(
        request=schema.StudyVoterSerializer, responses={200: schema.StudyTaskSerializer, 204: None}
    )
    def post(self, request: Request, study_id: int) -> Response:
        """A blind pair, which stays the same until it is voted on or skipped. 204: none is left."""
        name = validated(schema.StudyVoterSerializer, request.data)["voter"]
        if not (task := voting.next_task(managing.invite(self.study, name, or_find=True))):
            return Response(status=204)
        pair = voting.blind_pair(task)
        a, b = ({"text": texts[0], "turns": texts} for texts in (pair.a, pair.b))
        prompt = {"prompt": pair.turns[0], "persona": pair.prompt.persona, "turns": pair.turns}
        return Response({"id": task.pk, **prompt, "a": a, "b": b})


class VotesView(OfStudy):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.BINARY})
    def get(self, request: Request, study_id: int) -> HttpResponse:
        """The votes, as a file that `ringside rate` reads."""
        return downloads.votes_file(self.study)

    @extend_schema(request=schema.StudyVoteSerializer, responses={201: schema.StudyVoteSerializer})
    def post(self, request: Request, study_id: int) -> Response:
        """Vote on a pair, or skip it. Sending the same vote again changes nothing."""
        fields = validated(schema.StudyVoteSerializer, request.data)
        task = voting.cast_vote(self.study, fields.pop("task"), **fields)
        vote = {name: getattr(task, name) for name in ("winner", "comment", "reasons")}
        return Response({"task": task.pk, **vote}, status=201)


class ReportView(OfStudy):
    @extend_schema(responses={(200, "text/html"): OpenApiTypes.BINARY})
    def get(self, request: Request, study_id: int) -> HttpResponse:
        """The report, as one HTML file."""
        return downloads.report_file(self.study)


class InvitationsView(OfStudy, ListAPIView):
    """The study's voters, each with a link of their own."""

    serializer_class = schema.StudyInvitationSerializer
    queryset = Invitation.objects.none()

    def get_queryset(self) -> Any:
        return managing.voters_of(self.study)

    @extend_schema(request=schema.NewStudyInvitationSerializer, responses={201: serializer_class})
    def post(self, request: Request, study_id: int) -> Response:
        """Invite a colleague."""
        name = validated(schema.NewStudyInvitationSerializer, request.data)["name"]
        return Response(self.get_serializer(managing.invite(self.study, name)).data, status=201)


class WithdrawView(OfStudy):
    @extend_schema(request=schema.WithdrawalSerializer, responses={204: None})
    def post(self, request: Request, study_id: int, pk: int) -> Response:
        """Stop a voter's link. Their votes stay, unless you discard them."""
        fields = validated(schema.WithdrawalSerializer, request.data)
        managing.withdraw(self.study, pk, **fields, actor=caller(request))
        return Response(status=204)


urlpatterns = [
    path("compare/", CompareView.as_view(), name="compare"),
    path("studies/", StudiesView.as_view(), name="studies"),
    path("studies/<int:study_id>/", StudyView.as_view()),
    path("studies/<int:study_id>/next/", NextView.as_view()),
    path("studies/<int:study_id>/votes/", VotesView.as_view()),
    path("studies/<int:study_id>/report/", ReportView.as_view()),
    path("studies/<int:study_id>/resume/", ResumeView.as_view()),
    path("studies/<int:study_id>/renew-link/", RenewLinkView.as_view()),
    path("studies/<int:study_id>/invitations/", InvitationsView.as_view()),
    path("studies/<int:study_id>/invitations/<int:pk>/withdraw/", WithdrawView.as_view()),
]
