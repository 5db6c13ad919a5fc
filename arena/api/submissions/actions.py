from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import IsDeveloper, caller
from arena.api.common.parsing import StrictSerializer, validated
from arena.api.submissions.schema import resubmission_request
from arena.api.submissions.serializers import SubmissionSerializer, present_one
from arena.api.submissions.views import managed_submission
from arena.submissions.intake.creation import resubmit
from arena.submissions.lifecycle.actions import ACTIONS, MAX_REASON_LENGTH

_DESCRIPTIONS = {
    "activate": "Deploy an inactive submission again, from its stored files.",
    "deactivate": "Take a submission out of battles and stop its deployment. The reason is public.",
    "cancel": "End the pipeline of a pending submission.",
    "teardown": "Deactivate a submission and delete its files. It is then `torndown`.",
    "protect": "For operators: spare a submission auto-retirement, activating it if need be.",
    "unprotect": "For operators: let a protected submission be retired again.",
}


class SubmissionActionSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, allow_blank=True, default="")


def _lifecycle_view(name: str) -> type[APIView]:
    class LifecycleView(APIView):
        permission_classes = [IsDeveloper]

        @extend_schema(
            description=_DESCRIPTIONS[name],
            request=SubmissionActionSerializer,
            responses=SubmissionSerializer,
        )
        def post(self, request: Request, submission_id: str) -> Response:
            submission = managed_submission(request, submission_id)
            reason = validated(SubmissionActionSerializer, request.data)["reason"]
            changed = ACTIONS[name](submission, actor=caller(request), reason=reason)
            return Response(present_one(changed, request))

    return LifecycleView


LIFECYCLE_VIEWS = {name: _lifecycle_view(name) for name in ACTIONS}


class ResubmitView(APIView):
    permission_classes = [IsDeveloper]

    @extend_schema(request=resubmission_request(), responses={201: SubmissionSerializer})
    def post(self, request: Request, submission_id: str) -> Response:
        """Make the next version, with these fields changed. The old one stays as it is."""
        previous = managed_submission(request, submission_id)
        submission = resubmit(previous, request.data, actor=caller(request))
        return Response(present_one(submission, request), status=201)
