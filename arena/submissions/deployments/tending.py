"""Keeps each model server as its row says it should be.

Pipelines and the reconciler start and stop servers only through `tend_server`, which holds the
server's lease. So neither can stop what the other is just starting.
"""

import logging
import secrets
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from arena.core.encryption import Secret, UnreadableSecret
from arena.core.leases import hold_lease
from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import admit_waiting
from arena.submissions.lifecycle import transitions
from arena.submissions.lifecycle.actions import give_up_on
from arena.submissions.lifecycle.locking import roster_lock
from arena.submissions.models import RUNNING, Deployment, DeploymentState, Status, Submission
from arena.submissions.queueing import wake
from inference.deployers.base import ServerStatus, State
from inference.engines.base import ServerSpec
from inference.engines.capacity import Placement
from inference.errors import PermanentError, RetryableError
from inference.validation import storable

logger = logging.getLogger(__name__)

# The pause before each restart. One more crash, and the arena gives up.
RESTART_SECONDS = (0, 5, 10, 20, 40)
# A model that has never run is more likely broken than unlucky.
RESTARTS_WHILE_PENDING = 2
STEADY_AFTER = timedelta(minutes=5)
RETRY_START_AFTER = timedelta(seconds=5)
PLACED = (DeploymentState.STARTING, DeploymentState.READY)


def join_deployment(submission: Submission) -> Deployment:
    """Points a submission at the server for its weights. The caller holds the roster lock."""
    deployment, _ = Deployment.objects.get_or_create(
        artifact=submission.artifact,
        engine=submission.engine,
        defaults={"name": _server_name(submission)},
    )
    Submission.objects.filter(pk=submission.pk).update(deployment=deployment)
    if deployment.state == DeploymentState.STOPPED:
        _queue(deployment)
    admit_waiting()
    deployment.refresh_from_db()
    return deployment


def needs_tending(deployment: Deployment) -> bool:
    """Of a deployment that is in use: whether its server differs from its row. Writes nothing."""
    if deployment.state not in PLACED:
        return deployment.state == DeploymentState.STOPPING
    status = hosting.deployer().status(deployment.name)
    was_ready = deployment.state == DeploymentState.READY
    match status.state:
        case State.READY:
            return not was_ready or status.base_url != deployment.base_url
        case State.STARTING:
            return was_ready or status.reason != deployment.detail or _is_overdue(deployment)
        case State.MISSING:
            return was_ready or _may_start(deployment)
    return True


def tend_server(name: str) -> None:
    with hold_lease(f"server:{name}") as claim:
        if claim is None:
            return
        deployment = Deployment.objects.select_related("artifact").filter(name=name).first()
        if deployment and deployment.state in PLACED:
            _keep_running(deployment)
        if deployment is None or _is_to_stop(deployment):
            hosting.deployer().stop(name)
            _release(name)


def stop_local_servers() -> None:
    """For shutdown, once the workers have gone. The servers start again with the next worker."""
    if hosting.in_cluster():
        return
    hosting.deployer().stop_all()
    with roster_lock():
        Deployment.objects.filter(state__in=PLACED).update(
            state=DeploymentState.STARTING, base_url="", restart_at=None
        )


def _server_name(submission: Submission) -> str:
    # KServe makes one DNS label, of at most 63 characters, of NAME-predictor-NAMESPACE.
    stem = submission.name[-12:] if hosting.in_cluster() else submission.name[-28:]
    return f"m-{stem.strip('-')}-{secrets.token_hex(4)}"


def _queue(deployment: Deployment) -> None:
    key = Secret.seal(secrets.token_urlsafe())
    _save(deployment, state=DeploymentState.WAITING, queued_at=timezone.now(), api_key=key)


@roster_lock()
def _is_to_stop(deployment: Deployment) -> bool:
    deployment.refresh_from_db()
    if deployment.state != DeploymentState.STOPPED and not deployment.submissions.exists():
        _save(deployment, state=DeploymentState.STOPPING)
    return deployment.state not in PLACED


@roster_lock()
def _release(name: str) -> None:
    """Room is given back only after the server has exited."""
    for deployment in Deployment.objects.filter(name=name, state=DeploymentState.STOPPING):
        _save(deployment, state=DeploymentState.STOPPED, placement=None, base_url="", detail="")
        _save(deployment, crashes=0, started_at=None, ready_at=None, restart_at=None)
        if deployment.submissions.exists():  # One joined while it was stopping.
            _queue(deployment)
        admit_waiting()


def _keep_running(deployment: Deployment) -> None:
    if not deployment.submissions.exists():
        return
    status = hosting.deployer().status(deployment.name)
    if status.state != State.READY and deployment.state == DeploymentState.READY:
        _save(deployment, state=DeploymentState.STARTING, started_at=timezone.now())
    if status.state == State.READY:
        _mark_ready(deployment, status)
    elif status.state == State.DEAD:
        _recover(deployment, storable(status.reason))
    elif status.state == State.MISSING:
        _start(deployment)
    elif _is_overdue(deployment):
        cause = status.reason.removesuffix(".") or "it was still loading"
        _recover(deployment, f"The model server did not become ready in time: {cause}.")
    else:
        _save(deployment, detail=status.reason)


@roster_lock()
def _mark_ready(deployment: Deployment, status: ServerStatus) -> None:
    if deployment.state == DeploymentState.READY and deployment.base_url == status.base_url:
        return
    _save(deployment, state=DeploymentState.READY, base_url=status.base_url, detail="")
    _save(deployment, ready_at=timezone.now())
    # Replies that failed while it was down say nothing about it now.
    deployment.submissions.update(failed_replies=0, set_aside_until=None)
    wake(deployment.submissions.all())


def _recover(deployment: Deployment, reason: str) -> None:
    now = timezone.now()
    was_steady = deployment.ready_at and now - deployment.ready_at > STEADY_AFTER
    restarts = 0 if was_steady else deployment.crashes
    has_run = deployment.submissions.filter(status__in=RUNNING).exists()
    _log(deployment, reason)
    if restarts >= (len(RESTART_SECONDS) if has_run else RESTARTS_WHILE_PENDING):
        cause = reason.removesuffix(".")
        _give_up(deployment, f"{cause} (it failed {restarts + 1} times in a row).")
        return
    restart_at = now + timedelta(seconds=RESTART_SECONDS[restarts])
    _save(deployment, crashes=restarts + 1, ready_at=None, restart_at=restart_at, detail=reason)
    hosting.deployer().stop(deployment.name)
    _start(deployment)


def _start(deployment: Deployment) -> None:
    if not _may_start(deployment):
        return
    try:
        if not hosting.store().has(deployment.artifact.key):
            _fetch_again(deployment)
            raise RetryableError("The model's files are not in the store.")
        hosting.deployer().start(_spec(deployment))
    except (PermanentError, UnreadableSecret) as error:
        _give_up(deployment, str(error))
    except RetryableError as error:
        _log(deployment, str(error))
        _save(deployment, restart_at=timezone.now() + RETRY_START_AFTER, detail=str(error))
    else:
        _save(deployment, started_at=timezone.now(), restart_at=None)


def _spec(deployment: Deployment) -> ServerSpec:
    artifact = deployment.artifact
    return ServerSpec(
        name=deployment.name,
        engine=deployment.engine,
        artifact_key=artifact.key,
        info=artifact.model_info,
        placement=Placement.model_validate(deployment.placement),
        api_key=deployment.api_key.reveal(),
        quantization=artifact.quantization or None,
    )


@roster_lock()
def _fetch_again(deployment: Deployment) -> None:
    """As after a restore on another machine, since a backup holds no weights."""
    reason = "Its stored files are missing."
    for submission in deployment.submissions.all():
        if submission.is_running:
            goal = Status(submission.status)
            transitions.make_transition(submission, transitions.FETCH_AGAIN, reason=reason)
            transitions.start_run(submission, goal)
        elif submission.stage_runs.filter(run=submission.run, stage="deploy").exists():
            # Its pipeline is past the stages that would bring the files.
            transitions.restart_run(submission, reason=reason)


@roster_lock()
def _give_up(deployment: Deployment, reason: str) -> None:
    for submission in deployment.submissions.all():
        give_up_on(submission, reason)


def _may_start(deployment: Deployment) -> bool:
    return deployment.restart_at is None or deployment.restart_at <= timezone.now()


def _is_overdue(deployment: Deployment) -> bool:
    waited = timezone.now() - (deployment.started_at or timezone.now())
    return waited.total_seconds() > settings.RINGSIDE_START_TIMEOUT


@roster_lock()
def _save(deployment: Deployment, **changes: object) -> None:
    for name, value in changes.items():
        setattr(deployment, name, value)
    deployment.save(update_fields=changes)


def _log(deployment: Deployment, trouble: str) -> None:
    for submission_id in deployment.submissions.values_list("submission_id", flat=True):
        logger.warning("%s: %s", submission_id, trouble, extra={"submission_id": submission_id})
