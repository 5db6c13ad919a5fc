"""The stages of a teardown. Each spares what another submission still uses."""

from django.db.models import Q

from arena.submissions.deployments import hosting
from arena.submissions.deployments.adapters import adapter_client, wanted_adapters
from arena.submissions.deployments.supervisor import sync_deployment
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import (
    ACTIVE,
    Artifact,
    Deployment,
    DeploymentState,
    Status,
    Submission,
)
from arena.submissions.pipeline.files import holding_files
from arena.submissions.pipeline.stage import Attempt, Done, StageResult, Wait
from inference.artifacts.disk import remove_folder


def stop_service(attempt: Attempt) -> StageResult:
    artifact = attempt.submission.artifact
    of_its_weights = Deployment.objects.filter(artifact=artifact and artifact.whole_model)
    running = of_its_weights.exclude(state=DeploymentState.STOPPED)
    unused = running.filter(submissions=None)
    for name in unused.values_list("name", flat=True):
        sync_deployment(name)
    if unused.exists():
        return Wait("Waiting for the deployment to stop.", seconds=1)
    if artifact and artifact.base:
        ready = running.filter(state=DeploymentState.READY)
        if not all(_unload(artifact, deployment) for deployment in ready):
            return Wait("Waiting for the adapter to be unloaded.", seconds=1)
    shared = running.exists()
    attempt.log("Another submission still uses the deployment." if shared else "Nothing runs.")
    return Done()


def _unload(adapter: Artifact, deployment: Deployment) -> bool:
    """Whether that is done, or must not be, since another submission has the same adapter."""
    sync_deployment(deployment.name)
    unwanted = adapter_client(deployment).loaded() - wanted_adapters(deployment).keys()
    return adapter.adapter_name not in unwanted


@holding_files
def delete_files(attempt: Attempt, artifact: Artifact) -> None:
    if not _is_spared(attempt, artifact):
        hosting.store().delete(artifact.key)
        attempt.log("Deleted the stored files.")


@holding_files
def clear_cache(attempt: Attempt, artifact: Artifact) -> None:
    if not _is_spared(attempt, artifact):
        hosting.store().clear_cache(artifact.key)
        remove_folder(hosting.work_folder(artifact.key))
        attempt.log("Cleared the cache.")


@roster_lock()
def _is_spared(attempt: Attempt, artifact: Artifact) -> bool:
    """The caller holds the files, so one that joins after this will fetch them again."""
    needing = Q(artifact=artifact) | Q(artifact__base=artifact)
    users = Submission.objects.filter(needing, status__in=(*ACTIVE, Status.INACTIVE))
    if spared := users.exclude(goal=Status.TORNDOWN).exists():
        attempt.log("Another submission still uses the files.")
    return spared
