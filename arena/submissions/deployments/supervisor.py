"""Starts, restarts and stops the process or pod of each deployment, to match its row.

Pipelines and the reconciler do so only through `sync_deployment`, which holds the deployment's
lease. So neither can stop what the other is just starting.
"""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from arena.core.encryption import UnreadableSecret
from arena.core.leases import hold_lease
from arena.submissions.deployments import adapters, hosting, states
from arena.submissions.lifecycle import transitions
from arena.submissions.lifecycle.actions import give_up_on
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import (
    PLACED,
    RUNNING,
    Artifact,
    Deployment,
    DeploymentState,
    Status,
    Submission,
)
from arena.submissions.queueing import wake
from inference.artifacts.inspection.adapters import MERGE
from inference.deployers.adapters import AdapterClient, LoadInterrupted
from inference.deployers.base import State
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


def needs_sync(deployment: Deployment) -> bool:
    """Of a deployment that is in use: whether its process differs from its row. Writes nothing."""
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


def sync_deployment(name: str) -> None:
    with hold_lease(f"deployment:{name}") as claim:
        if claim is None:
            return
        deployment = Deployment.objects.select_related("artifact").filter(name=name).first()
        if deployment and deployment.state in PLACED:
            _keep_running(deployment)
        if deployment:  # After that, which may have given up on its last submission.
            states.mark_stopping_if_unused(deployment)
        if deployment is None or deployment.state not in PLACED:
            hosting.deployer().stop(name)
            states.mark_stopped(name)


def stop_local_deployments() -> None:
    """For shutdown, once the workers have gone. They start again with the next worker."""
    if hosting.in_cluster():
        return
    hosting.deployer().stop_all()
    states.mark_all_down()


def _keep_running(deployment: Deployment) -> None:
    if not deployment.submissions.exists():
        return
    status = hosting.deployer().status(deployment.name)
    if status.state != State.READY and deployment.state == DeploymentState.READY:
        states.mark_down(deployment)
    if status.state == State.READY:
        assert status.base_url, "A ready process has an address."
        _make_ready(deployment, status.base_url)
    elif status.state == State.DEAD:
        _recover(deployment, storable(status.reason))
    elif status.state == State.MISSING:
        _start(deployment)
    elif _is_overdue(deployment):
        cause = status.reason.removesuffix(".") or "it was still loading"
        _recover(deployment, f"The deployment did not become ready in time: {cause}.")
    else:
        states.update(deployment, detail=status.reason)


def _make_ready(deployment: Deployment, base_url: str) -> None:
    """Its adapters are loaded first, so that no battle asks for one in vain."""
    try:
        delayed = _sync_adapters(deployment, base_url)
    except UnreadableSecret as error:
        _give_up(deployment.submissions.all(), str(error))
    except RetryableError as error:
        _log(deployment, str(error))
    else:
        with roster_lock():
            states.mark_ready(deployment, base_url)
            states.mark_not_loaded(deployment, delayed)


def _sync_adapters(deployment: Deployment, base_url: str) -> list[Artifact]:
    """Returns those that could not be loaded yet, which hold up nobody else."""
    if not deployment.artifact.adapters.exists():
        return []
    client = adapters.adapter_client(deployment, base_url)
    loaded, wanted = client.loaded(), adapters.wanted_adapters(deployment)
    for name in loaded - wanted.keys():
        client.unload(name)
    missing = [adapter for name, adapter in wanted.items() if name not in loaded]
    return [adapter for adapter in missing if not _load_adapter(deployment, adapter, client)]


def _load_adapter(deployment: Deployment, adapter: Artifact, client: AdapterClient) -> bool:
    users = deployment.submissions.filter(artifact=adapter)
    try:
        if not hosting.store().has(adapter.key):
            _fetch_again(users)
            return False
        client.load(adapter.adapter_name, hosting.store().local_folder(adapter.key))
    except LoadInterrupted as error:
        # Or it would take every new process down, until the arena gave up on all who share it.
        has_run = users.filter(status__in=RUNNING).exists()
        if not has_run or deployment.crashes >= RESTARTS_WHILE_PENDING:
            _give_up(users, f"{str(error).removesuffix('.')}; {MERGE}.")
        raise
    except PermanentError as error:
        _give_up(users, str(error))
        return False
    except RetryableError as error:
        _log(deployment, str(error))
        return False
    with roster_lock():
        wake(users)
    return True


def _recover(deployment: Deployment, reason: str) -> None:
    now = timezone.now()
    was_steady = deployment.ready_at and now - deployment.ready_at > STEADY_AFTER
    restarts = 0 if was_steady else deployment.crashes
    has_run = deployment.submissions.filter(status__in=RUNNING).exists()
    _log(deployment, reason)
    if restarts >= (len(RESTART_SECONDS) if has_run else RESTARTS_WHILE_PENDING):
        cause = reason.removesuffix(".")
        _give_up(
            deployment.submissions.all(), f"{cause} (it failed {restarts + 1} times in a row)."
        )
        return
    restart_at = now + timedelta(seconds=RESTART_SECONDS[restarts])
    states.update(
        deployment, crashes=restarts + 1, ready_at=None, restart_at=restart_at, detail=reason
    )
    hosting.deployer().stop(deployment.name)
    _start(deployment)


def _start(deployment: Deployment) -> None:
    if not _may_start(deployment):
        return
    try:
        if not hosting.store().has(deployment.artifact.key):
            _fetch_again(deployment.submissions.all())
            raise RetryableError("The model's files are not in the store.")
        hosting.deployer().start(_spec(deployment))
    except (PermanentError, UnreadableSecret) as error:
        _give_up(deployment.submissions.all(), str(error))
    except RetryableError as error:
        _log(deployment, str(error))
        states.update(deployment, restart_at=timezone.now() + RETRY_START_AFTER, detail=str(error))
    else:
        states.update(deployment, started_at=timezone.now(), restart_at=None)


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
def _fetch_again(submissions: QuerySet[Submission]) -> None:
    """As after a restore on another machine, since a backup does not hold the store."""
    reason = "Its stored files are missing."
    for submission in submissions.all():
        if submission.is_running:
            goal = Status(submission.status)
            transitions.make_transition(submission, transitions.FETCH_AGAIN, reason=reason)
            transitions.start_run(submission, goal)
        elif submission.stage_runs.filter(run=submission.run, stage="deploy").exists():
            # Its pipeline is past the stages that would bring the files.
            transitions.restart_run(submission, reason=reason)


@roster_lock()
def _give_up(submissions: QuerySet[Submission], reason: str) -> None:
    for submission in submissions.all():
        give_up_on(submission, reason)


def _may_start(deployment: Deployment) -> bool:
    return deployment.restart_at is None or deployment.restart_at <= timezone.now()


def _is_overdue(deployment: Deployment) -> bool:
    waited = timezone.now() - (deployment.started_at or timezone.now())
    return waited.total_seconds() > settings.RINGSIDE_START_TIMEOUT


def _log(deployment: Deployment, trouble: str) -> None:
    for submission_id in deployment.submissions.values_list("submission_id", flat=True):
        logger.warning("%s: %s", submission_id, trouble, extra={"submission_id": submission_id})
