"""The safety net: on a timer, it finds work that is due and queues it. It decides nothing."""

import logging
import threading

from django.db.models import Exists, OuterRef
from django.utils import timezone

from arena.core.leases import held_leases
from arena.submissions.deployments import hosting
from arena.submissions.deployments.adapters import adapters_differ
from arena.submissions.deployments.supervisor import needs_sync
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.lifecycle.webhooks import due_deliveries
from arena.submissions.models import PLACED, Artifact, Deployment, DeploymentState, Submission
from arena.submissions.pipeline.runner import LEASE_PREFIX
from arena.submissions.queueing import request_deliveries, request_sync, wake
from inference.errors import RetryableError

logger = logging.getLogger(__name__)

_checking = threading.Lock()


def resume_work() -> None:
    """Queues the pipelines, teardowns and webhooks that are due and that no worker holds."""
    due = set(Submission.objects.filter(wake_at__lte=timezone.now()).values_list("pk", flat=True))
    if due:
        due -= {int(name.removeprefix(LEASE_PREFIX)) for name in held_leases(LEASE_PREFIX)}
    if due:
        with roster_lock():
            wake(Submission.objects.filter(pk__in=due))
    if due_deliveries().exists():
        request_deliveries()


def check_deployments() -> None:
    # A hung process makes a check slow, and the next ticks must not pile up behind it.
    if not _checking.acquire(blocking=False):
        return
    try:
        _check_deployments()
    except RetryableError as fault:
        logger.warning("Could not check the deployments: %s", fault)
    finally:
        _checking.release()


def _check_deployments() -> None:
    # Listed before the rows are read: a deployment's row is always older than its process.
    running = set(hosting.deployer().running())
    deployments = Deployment.objects.exclude(state=DeploymentState.STOPPED).annotate(
        in_use=Exists(Submission.objects.filter(deployment=OuterRef("pk"))),
        is_base=Exists(Artifact.objects.filter(base=OuterRef("artifact"))),
    )
    for orphan in running - {each.name for each in deployments if each.state in PLACED}:
        request_sync(orphan)
    for deployment in deployments:
        if (
            not deployment.in_use
            or needs_sync(deployment)
            or (deployment.is_base and adapters_differ(deployment))
        ):
            request_sync(deployment.name)
