"""What the pods of a server that is not ready say about it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from inference.deployers.base import ServerStatus, State
from inference.engines.output import failure_line, without_folders

# Kubernetes' reasons for a container to wait that are no cause for concern.
ROUTINE = (None, "ContainerCreating", "PodInitializing")


def pod_status(pods: Iterable[Any], starting: ServerStatus) -> ServerStatus:
    for pod in pods:
        # One that is leaving, or was evicted, has a successor.
        if pod.metadata.deletion_timestamp or pod.status.phase == "Failed":
            continue
        downloads = pod.status.init_container_statuses or []
        servers = pod.status.container_statuses or []
        for container in downloads:
            if (end := container.state.terminated or _last_end(container)) and end.exit_code:
                return ServerStatus(State.DEAD, reason=_cause("The model's download", end))
        for container in servers:
            if end := container.state.terminated or _last_end(container):
                return ServerStatus(State.DEAD, reason=_cause("The model server", end))
        holdups = [each.state.waiting for each in downloads + servers if each.state.waiting]
        holdups += [each for each in pod.status.conditions or [] if each.reason == "Unschedulable"]
        for holdup in holdups:
            if holdup.reason not in ROUTINE:
                return replace(starting, reason=f"{failure_line(holdup.message or holdup.reason)}.")
    return starting


def _last_end(container: Any) -> Any:
    """Unless it has come back since."""
    return None if container.ready else container.last_state and container.last_state.terminated


def _cause(subject: str, end: Any) -> str:
    if end.reason == "OOMKilled":
        return f"{subject} was killed for lack of memory."
    return f"{subject} exited: {without_folders(failure_line(end.message or ''))}."
