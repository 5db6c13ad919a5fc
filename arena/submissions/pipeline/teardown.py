"""The stages of a teardown. Each spares what another submission still uses."""

from arena.submissions.deployments import hosting
from arena.submissions.deployments.supervisor import sync_deployment
from arena.submissions.lifecycle.roster import roster_lock
from arena.submissions.models import ACTIVE, Deployment, DeploymentState, Status
from arena.submissions.pipeline.files import holding_files
from arena.submissions.pipeline.stage import Attempt, Done, StageResult, Wait
from inference.artifacts.disk import remove_folder


def stop_service(attempt: Attempt) -> StageResult:
    of_its_weights = Deployment.objects.filter(artifact__submissions=attempt.submission)
    running = of_its_weights.exclude(state=DeploymentState.STOPPED)
    unused = running.filter(submissions=None)
    for name in unused.values_list("name", flat=True):
        sync_deployment(name)
    if unused.exists():
        return Wait("Waiting for the deployment to stop.", seconds=1)
    shared = running.exists()
    attempt.log("Another submission still uses the deployment." if shared else "Nothing runs.")
    return Done()


@holding_files
def delete_files(attempt: Attempt) -> None:
    if not _is_spared(attempt):
        hosting.store().delete(attempt.artifact.key)
        attempt.log("Deleted the stored files.")


@holding_files
def clear_cache(attempt: Attempt) -> None:
    if not _is_spared(attempt):
        hosting.store().clear_cache(attempt.artifact.key)
        remove_folder(hosting.work_folder(attempt.artifact.key))
        attempt.log("Cleared the cache.")


@roster_lock()
def _is_spared(attempt: Attempt) -> bool:
    """The caller holds the files, so one that joins after this will fetch them again."""
    users = attempt.artifact.submissions.filter(status__in=(*ACTIVE, Status.INACTIVE))
    if spared := users.exclude(goal=Status.TORNDOWN).exists():
        attempt.log("Another submission still uses the files.")
    return spared
