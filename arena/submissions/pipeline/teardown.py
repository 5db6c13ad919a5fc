"""The stages of a teardown. Each spares what another submission still uses."""

from arena.submissions.deployments import hosting
from arena.submissions.deployments.tending import tend_server
from arena.submissions.lifecycle.locking import roster_lock
from arena.submissions.models import ACTIVE, Deployment, DeploymentState, Status
from arena.submissions.pipeline.files import hold_files
from arena.submissions.pipeline.stage import Attempt, Wait
from inference.artifacts.disk import remove_folder


def stop_service(attempt: Attempt) -> None:
    servers = Deployment.objects.filter(artifact__submissions=attempt.submission)
    unused = servers.filter(submissions=None).exclude(state=DeploymentState.STOPPED)
    for name in unused.values_list("name", flat=True):
        tend_server(name)
    if unused.exists():
        raise Wait("Waiting for the server to stop.", seconds=1)
    shared = servers.exclude(state=DeploymentState.STOPPED).exists()
    attempt.log("Another submission still uses the server." if shared else "No server runs.")


def delete_files(attempt: Attempt) -> None:
    if (artifact := attempt.submission.artifact) is None:
        attempt.log("Nothing was stored.")
        return
    with hold_files(artifact):
        if not _is_spared(attempt):
            hosting.store().delete(artifact.key)
            attempt.log("Deleted the stored files.")


def clear_cache(attempt: Attempt) -> None:
    if (artifact := attempt.submission.artifact) is None:
        attempt.log("Nothing was cached.")
        return
    with hold_files(artifact):
        if not _is_spared(attempt):
            hosting.store().clear_cache(artifact.key)
            remove_folder(hosting.work_folder(artifact.key))
            attempt.log("Cleared the cache.")


@roster_lock()
def _is_spared(attempt: Attempt) -> bool:
    """The caller holds the files, so one that joins after this will fetch them again."""
    users = attempt.artifact.submissions.filter(status__in=(*ACTIVE, Status.INACTIVE))
    if spared := users.exclude(goal=Status.TORNDOWN).exists():
        attempt.log("Another submission still uses the files.")
    return spared
