from collections.abc import Callable

from django.contrib import admin, messages
from django.db.models import QuerySet

from arena.accounts.access import SignedInRequest
from arena.core.admin import ReadOnlyAdmin
from arena.core.errors import Refusal
from arena.submissions.lifecycle.actions import ACTIONS
from arena.submissions.models import (
    Artifact,
    Deployment,
    StageRun,
    StatusChange,
    Submission,
    WebhookDelivery,
)


def _admin_action(name: str) -> Callable[..., None]:
    def act(_: admin.ModelAdmin, request: SignedInRequest, chosen: QuerySet[Submission]) -> None:
        for submission in chosen:
            try:
                changed = ACTIONS[name](submission, actor=request.user)
            except Refusal as refusal:
                messages.error(request, str(refusal))
            else:
                messages.success(request, f"{changed} is {changed.status}.")

    act.__name__ = name
    return admin.action(description=name.capitalize())(act)


@admin.register(Submission)
class SubmissionAdmin(ReadOnlyAdmin):
    list_display = ["submission_id", "submission_type", "status", "developer_uid", "created_at"]
    list_filter = ["status", "submission_type"]
    search_fields = ["submission_id", "model_repo", "developer_uid"]
    actions = [_admin_action(name) for name in ACTIONS]


@admin.register(Deployment)
class DeploymentAdmin(ReadOnlyAdmin):
    list_display = ["name", "engine", "state", "crashes", "detail"]
    list_filter = ["state"]


@admin.register(StatusChange)
class StatusChangeAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "submission", "status", "actor", "reason"]
    search_fields = ["submission__submission_id"]


@admin.register(StageRun)
class StageRunAdmin(ReadOnlyAdmin):
    list_display = ["started_at", "submission", "stage", "state", "attempts"]
    search_fields = ["submission__submission_id"]


admin.site.register([Artifact, WebhookDelivery], ReadOnlyAdmin)
