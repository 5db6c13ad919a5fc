"""Every change of `Deployment.state`, one function each. Nothing here touches a process."""

import secrets
from contextlib import suppress

from django.utils import timezone

from arena.core.encryption import Secret
from arena.submissions.availability import FAILURES_TO_SET_ASIDE, FIRST_REST
from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import adapter_reservations, find_room_for, reservations
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import (
    PLACED,
    RUNNING,
    Artifact,
    Deployment,
    DeploymentState,
    Submission,
)
from arena.submissions.queueing import wake
from inference.errors import PermanentError


def join_deployment(submission: Submission, weights: Artifact) -> Deployment:
    """Points a submission at the deployment of its weights. The caller holds the roster lock."""
    deployment, _ = Deployment.objects.get_or_create(
        artifact=weights,
        engine=submission.engine,
        defaults={"name": _new_name(submission)},
    )
    Submission.objects.filter(pk=submission.pk).update(deployment=deployment)
    if deployment.state == DeploymentState.STOPPED:
        _mark_waiting(deployment)
    admit_waiting()
    deployment.refresh_from_db()
    return deployment


def _mark_waiting(deployment: Deployment) -> None:
    key = Secret.seal(secrets.token_urlsafe())
    update(deployment, state=DeploymentState.WAITING, queued_at=timezone.now(), api_key=key)


def admit_waiting() -> None:
    """Reserves room, oldest first. The caller holds the roster lock.

    A model that does not fit yet lets smaller ones pass: the best models never retire, so the
    room that it waits for may never come.
    """
    reserved = reservations()
    line = Deployment.objects.filter(state=DeploymentState.WAITING).select_related("artifact")
    for deployment in line.order_by("queued_at", "id"):
        with suppress(PermanentError):  # The budget has shrunk; its pipeline will say so.
            if room := find_room_for(deployment, reserved):
                reserved += [room, *adapter_reservations(deployment, room)]
                placement = room.model_dump(mode="json")
                update(deployment, state=DeploymentState.STARTING, placement=placement)
                wake(deployment.submissions.all())


@roster_lock()
def mark_ready(deployment: Deployment, base_url: str) -> None:
    if deployment.state == DeploymentState.READY and deployment.base_url == base_url:
        return
    now = timezone.now()
    update(deployment, state=DeploymentState.READY, base_url=base_url, detail="", ready_at=now)
    # Replies that failed while it was down say nothing about it now.
    deployment.submissions.update(failed_replies=0, set_aside_until=None)
    wake(deployment.submissions.all())


def mark_not_loaded(deployment: Deployment, adapters: list[Artifact]) -> None:
    """Their submissions sit out of battles for a while. The caller holds the roster lock."""
    deployment.submissions.filter(artifact__in=adapters, status__in=RUNNING).update(
        failed_replies=FAILURES_TO_SET_ASIDE, set_aside_until=timezone.now() + FIRST_REST
    )


def mark_down(deployment: Deployment) -> None:
    """It keeps its room, and its submissions leave battles until it is ready again."""
    update(deployment, state=DeploymentState.STARTING, started_at=timezone.now())


@roster_lock()
def mark_all_down() -> None:
    Deployment.objects.filter(state__in=PLACED).update(
        state=DeploymentState.STARTING, base_url="", restart_at=None
    )


@roster_lock()
def mark_stopping_if_unused(deployment: Deployment) -> None:
    deployment.refresh_from_db()
    if deployment.state != DeploymentState.STOPPED and not deployment.submissions.exists():
        update(deployment, state=DeploymentState.STOPPING)


@roster_lock()
def mark_stopped(name: str) -> None:
    """Gives its room back, so call it only after its process has exited."""
    for deployment in Deployment.objects.filter(name=name, state=DeploymentState.STOPPING):
        update(deployment, state=DeploymentState.STOPPED, placement=None, base_url="", detail="")
        update(deployment, crashes=0, started_at=None, ready_at=None, restart_at=None)
        if deployment.submissions.exists():  # One joined while it was stopping.
            _mark_waiting(deployment)
        admit_waiting()


@roster_lock()
def update(deployment: Deployment, **changes: object) -> None:
    for name, value in changes.items():
        setattr(deployment, name, value)
    deployment.save(update_fields=changes)


def _new_name(submission: Submission) -> str:
    # KServe makes one DNS label, of at most 63 characters, of NAME-predictor-NAMESPACE.
    stem = submission.name[-12:] if hosting.in_cluster() else submission.name[-28:]
    return f"m-{stem.strip('-')}-{secrets.token_hex(4)}"
