"""Which LoRA adapters a deployment should hold, and which it does. Nothing here writes.

Only the server knows what it has loaded, since it forgets them all when it restarts.
"""

from contextlib import suppress

from arena.core.encryption import UnreadableSecret
from arena.submissions.deployments import hosting
from arena.submissions.models import Artifact, Deployment, DeploymentState
from inference.deployers.adapters import AdapterClient
from inference.errors import RetryableError


def wanted_adapters(deployment: Deployment) -> dict[str, Artifact]:
    """By the name that requests give as their `model`."""
    adapters = Artifact.objects.filter(base__isnull=False, submissions__deployment=deployment)
    return {adapter.adapter_name: adapter for adapter in adapters.order_by("id")}


def adapter_client(deployment: Deployment, base_url: str = "") -> AdapterClient:
    return hosting.deployer().adapters(base_url or deployment.base_url, deployment.api_key.reveal())


def adapters_differ(deployment: Deployment) -> bool:
    """If it does not answer, its health check will tell."""
    if deployment.state == DeploymentState.READY:
        with suppress(RetryableError, UnreadableSecret):
            return adapter_client(deployment).loaded() != wanted_adapters(deployment).keys()
    return False
