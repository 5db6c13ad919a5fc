"""Model servers as KServe InferenceServices. Only those with this arena's label are touched."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from urllib3.exceptions import HTTPError

from inference.artifacts.store import Store
from inference.deployers import manifests
from inference.deployers.adapters import AdapterClient
from inference.deployers.base import Deployer, ServerStatus, State
from inference.deployers.manifests import ARENA_LABEL, SERVICE_LABEL, GpuNodes, Manifest
from inference.deployers.pods import pod_status
from inference.engines.base import ServerSpec
from inference.engines.choice import Engines
from inference.engines.output import failure_line
from inference.engines.vllm.environment import VERSION as VLLM_VERSION
from inference.errors import PermanentError, RetryableError, needs_production_extra

DEFAULT_IMAGES = {
    "vllm": f"vllm/vllm-openai:v{VLLM_VERSION}",
    "llama_cpp": "ghcr.io/ggml-org/llama.cpp:server-b9282",
}
GPU_IMAGE = "_gpu"  # After an engine's name, it marks the image for pods that have GPUs.
TIMEOUT_SECONDS = 30
FAILED_TRANSITIONS = ("BlockedByFailedLoad", "InvalidSpec")


class KServeDeployer(Deployer):
    """Connects through KUBECONFIG, or else as the pod's service account."""

    def __init__(
        self,
        store: Store,
        engines: Engines,
        *,
        namespace: str,
        arena: str = "ringside",
        service_account: str | None = None,
        images: Mapping[str, str] | None = None,
        gpu_nodes: GpuNodes | None = None,
    ) -> None:
        self._store = store
        self._engines = engines
        self._namespace = namespace
        self._arena = arena
        self._service_account = service_account
        self._images = DEFAULT_IMAGES | dict(images or {})
        self._gpu_nodes = gpu_nodes or GpuNodes()
        self._custom, self._core = _connect()
        self._kind = (manifests.GROUP, manifests.VERSION, namespace, "inferenceservices")

    def start(self, spec: ServerSpec) -> ServerStatus:
        wanted, service = self._render(spec), self._get(spec.name)
        if service and not self._is_ours(service):
            raise PermanentError(
                f"The cluster has another's {spec.name}; ask an operator to remove it."
            )
        if service and self._status(service).state == State.DEAD:
            self.stop(spec.name)
            raise RetryableError("The failed InferenceService is still being deleted.")
        if is_new := service is None:
            create = self._custom.create_namespaced_custom_object
            service = _call(create, *self._kind, wanted, field_validation="Strict")
        secret = manifests.key_secret(spec, self._engines[spec.engine], service)
        try:
            _call(self._core.create_namespaced_secret, self._namespace, secret, allow=409)
        except RetryableError:
            # Its pod would wait for the key for ever, and only a missing server is started again.
            if is_new:
                self.stop(spec.name)
            raise
        return _status(service)

    def status(self, name: str) -> ServerStatus:
        service = self._get(name)
        # One that is being deleted has not crashed again. `start` waits until it has gone.
        is_there = self._is_ours(service) and not _is_going(service)
        return self._status(service) if is_there else ServerStatus(State.MISSING)

    def stop(self, name: str) -> None:
        service = self._get(name)
        if self._is_ours(service):
            # In the foreground, the name stays taken until its pod and its Secret have gone.
            options = {
                "preconditions": {"uid": service["metadata"]["uid"]},
                "propagationPolicy": "Foreground",
            }
            delete = self._custom.delete_namespaced_custom_object
            _call(delete, *self._kind, name, body=options, allow=404)

    def running(self) -> list[str]:
        selector = f"{ARENA_LABEL}={self._arena}"
        found = _call(
            self._custom.list_namespaced_custom_object, *self._kind, label_selector=selector
        )
        return sorted(item["metadata"]["name"] for item in found["items"] if not _is_going(item))

    def adapters(self, base_url: str, api_key: str) -> AdapterClient:
        """Only a pod's storage initializer may read the bucket, so the arena sends the files."""
        return AdapterClient(base_url, api_key, manifests.ADAPTER_FOLDER)

    def _render(self, spec: ServerSpec) -> Manifest:
        uri = self._store.uri(spec.artifact_key)
        if not uri.startswith("s3://"):
            raise PermanentError(
                "KServe needs models in S3; ask an operator to set RINGSIDE_ARTIFACT_URL."
            )
        for_gpus = self._images.get(spec.engine + GPU_IMAGE) if spec.placement.gpus else None
        if not (image := for_gpus or self._images.get(spec.engine)):
            raise PermanentError(
                f"The cluster has no image of the {spec.engine} engine; ask an operator."
            )
        return manifests.inference_service(
            spec,
            self._engines[spec.engine],
            arena=self._arena,
            image=image,
            storage_uri=uri,
            service_account=self._service_account,
            gpu_nodes=self._gpu_nodes,
        )

    def _status(self, service: Manifest) -> ServerStatus:
        """In this mode KServe says only that no replica is ready. The pod says why."""
        status = _status(service)
        if status.state != State.STARTING:
            return status
        selector = f"{SERVICE_LABEL}={service['metadata']['name']}"
        # A role that may not list pods must not keep a model from starting.
        pods = _call(
            self._core.list_namespaced_pod, self._namespace, label_selector=selector, allow=403
        )
        if pods is None:
            return replace(status, reason=f"{status.reason} The arena may not list its pods.")
        return pod_status(pods.items, status)

    def _get(self, name: str) -> Any:
        return _call(self._custom.get_namespaced_custom_object, *self._kind, name, allow=404)

    def _is_ours(self, service: Manifest | None) -> bool:
        labels = service["metadata"].get("labels", {}) if service else {}
        return labels.get(ARENA_LABEL) == self._arena


def _connect() -> tuple[Any, Any]:
    try:
        from kubernetes import client, config
    except ImportError:
        raise needs_production_extra("kubernetes") from None
    settings = client.Configuration()
    try:
        if "KUBECONFIG" not in os.environ and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=settings)
        else:
            config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=settings)
    except config.ConfigException as error:
        raise PermanentError(
            "The arena has no cluster; ask an operator to set KUBECONFIG."
        ) from error
    api = client.ApiClient(settings)
    return client.CustomObjectsApi(api), client.CoreV1Api(api)


def _call(method: Callable[..., Any], *arguments: Any, allow: int = 0, **options: Any) -> Any:
    """Returns None if the API server answers with the status `allow`."""
    from kubernetes.client import ApiException

    try:
        return method(*arguments, _request_timeout=TIMEOUT_SECONDS, **options)
    except HTTPError as error:
        raise RetryableError("The Kubernetes API could not be reached.") from error
    except ApiException as error:
        if allow and error.status == allow:
            return None
        if error.status == 404:
            raise PermanentError(
                "The cluster lacks KServe or the namespace; ask an operator."
            ) from error
        if error.status in (400, 401, 403, 422):
            raise PermanentError(
                f"Kubernetes refused ({_message(error)}); ask an operator."
            ) from error
        raise RetryableError(f"Kubernetes answered {error.status} ({_message(error)}).") from error


def _message(error: Any) -> str:
    try:
        return failure_line(json.loads(error.body)["message"])
    except (ValueError, TypeError, KeyError):
        return str(error.reason)


def _is_going(service: Manifest) -> bool:
    return "deletionTimestamp" in service["metadata"]


def _status(service: Manifest) -> ServerStatus:
    if _is_going(service):
        return ServerStatus(State.DEAD, reason="The InferenceService is being deleted.")
    status = service.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    address = status.get("address", {}).get("url")
    base_url = f"{address.rstrip('/')}/v1" if address else None
    if base_url and conditions.get("Ready", {}).get("status") == "True":
        return ServerStatus(State.READY, base_url)
    model = status.get("modelStatus", {})
    if model.get("transitionStatus") in FAILED_TRANSITIONS:
        failure = model.get("lastFailureInfo", {})
        cause = failure_line(failure.get("message") or failure.get("reason") or "")
        return ServerStatus(State.DEAD, reason=f"The model server failed: {cause}.")
    waiting = [
        condition.get("message") or condition.get("reason")
        for condition in conditions.values()
        if condition["status"] != "True"
    ]
    reason = next(filter(None, waiting), "KServe has not reported on it yet.")
    return ServerStatus(State.STARTING, base_url, reason)
