from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotAuthenticated
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import IsAnyone, IsDeveloper, caller
from arena.api.common.parsing import validated
from arena.api.submissions.schema import request_of
from arena.api.submissions.serializers import (
    EventSerializer,
    StageSerializer,
    SubmissionSerializer,
    present,
    present_one,
    shown_submissions,
)
from arena.submissions.intake.creation import create_submission
from arena.submissions.intake.draft import Draft
from arena.submissions.intake.editing import Edit, edit_submission
from arena.submissions.lookup import find_submission, require_manager
from arena.submissions.models import StageRun, Status, StatusChange, Submission


class SubmissionFilter(serializers.Serializer):
    status = serializers.ChoiceField(
        [status for status in Status.values if status != Status.EXTERNAL], required=False
    )
    developer = serializers.CharField(required=False, max_length=150)
    mine = serializers.BooleanField(default=False, help_text="Only the caller's own.")


class SubmissionListView(GenericAPIView):
    def get_permissions(self) -> list[Any]:
        return [IsDeveloper() if self.request.method == "POST" else IsAnyone()]

    @extend_schema(parameters=[SubmissionFilter], responses=SubmissionSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Submissions, the newest first."""
        query = validated(SubmissionFilter, request.query_params)
        rows = shown_submissions().order_by("-id")
        if "status" in query:
            rows = rows.filter(status=query["status"])
        if "developer" in query:
            rows = rows.filter(developer_uid=query["developer"])
        if query["mine"]:
            if not request.user.is_authenticated:
                raise NotAuthenticated
            rows = rows.filter(owner=caller(request))
        return self.get_paginated_response(present(self.paginate_queryset(rows) or [], request))

    @extend_schema(request=request_of(Draft), responses={201: SubmissionSerializer})
    def post(self, request: Request) -> Response:
        """Submit a model. It is pending until its pipeline has run."""
        submission = create_submission(request.data, actor=caller(request))
        return Response(present_one(submission, request), status=201)


class SubmissionView(APIView):
    def get_permissions(self) -> list[Any]:
        return [IsDeveloper() if self.request.method == "PATCH" else IsAnyone()]

    @extend_schema(responses=SubmissionSerializer)
    def get(self, request: Request, submission_id: str) -> Response:
        """One submission, with its rating and each of its retirements."""
        return Response(present([find_submission(submission_id, shown_submissions())], request)[0])

    @extend_schema(request=request_of(Edit), responses=SubmissionSerializer)
    def patch(self, request: Request, submission_id: str) -> Response:
        """Change what cannot change a reply. It keeps its id and its rating."""
        submission = find_submission(submission_id)
        edited = edit_submission(submission, request.data, actor=caller(request))
        return Response(present_one(edited, request))


def managed_submission(request: Request, submission_id: str) -> Submission:
    submission = find_submission(submission_id)
    require_manager(caller(request), submission)
    return submission


class LogsView(ListAPIView):
    """The stages of each pipeline and teardown, the oldest first."""

    permission_classes = [IsDeveloper]
    serializer_class = StageSerializer
    queryset = StageRun.objects.none()

    def get_queryset(self) -> QuerySet[StageRun]:
        return managed_submission(self.request, self.kwargs["submission_id"]).stage_runs.all()


class EventsView(ListAPIView):
    """Each change of status, the oldest first."""

    permission_classes = [IsDeveloper]
    serializer_class = EventSerializer
    queryset = StatusChange.objects.none()

    def get_queryset(self) -> QuerySet[StatusChange]:
        return managed_submission(self.request, self.kwargs["submission_id"]).status_changes.all()
