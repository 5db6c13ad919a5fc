"""The Kubernetes objects that serve one model."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inference.engines.base import Engine, Launch, ServerSpec

GROUP, VERSION = "serving.kserve.io", "v1beta1"
ARENA_LABEL = "ringside/arena"
SERVICE_LABEL = f"{GROUP}/inferenceservice"  # KServe puts it on each pod.
# From 0.16 KServe calls this mode Standard, and reads both names. Earlier ones know only this.
MODE = "RawDeployment"
MODEL_FOLDER = Path("/mnt/models")  # Where KServe's storage initializer puts the files.
ADAPTER_FOLDER = Path("/mnt/adapters")
PLUGIN_FOLDER = Path("/mnt/plugins")
PORT = 8080
KEY_FIELD = "api-key"
LOCAL_PATHS = ("PATH", "PYTHONPATH")

Manifest = dict[str, Any]


@dataclass(frozen=True)
class GpuNodes:
    """How a pod that needs GPUs gets onto their nodes."""

    taints: Sequence[str] = ("nvidia.com/gpu",)  # To tolerate, each as KEY[=VALUE][:EFFECT].
    labels: Mapping[str, str] = field(default_factory=dict)
    runtime_class: str = ""

    def pod_fields(self) -> Manifest:
        fields = {
            "tolerations": [_toleration(taint) for taint in self.taints],
            "nodeSelector": dict(self.labels),
            "runtimeClassName": self.runtime_class,
        }
        return {name: value for name, value in fields.items() if value}


def _toleration(taint: str) -> Manifest:
    pair, _, effect = taint.partition(":")
    key, _, value = pair.partition("=")
    match = {"operator": "Equal", "value": value} if value else {"operator": "Exists"}
    return {"key": key, **match} | ({"effect": effect} if effect else {})


def inference_service(
    spec: ServerSpec,
    engine: Engine,
    *,
    arena: str,
    image: str,
    storage_uri: str,
    service_account: str | None,
    gpu_nodes: GpuNodes,
) -> Manifest:
    """A custom predictor: KServe's own runtime moves the routes, and has no /tokenize."""
    # An engine would start a thread for each of the node's processors, whatever the pod's limit.
    spec = spec.model_copy(update={"threads": spec.threads or 4 * max(len(spec.placement.gpus), 1)})
    volumes = _volumes(spec, engine)
    container = _container(spec, engine, image, storage_uri)
    container["volumeMounts"] = [
        {"name": volume["name"], "mountPath": str(path)} for path, volume in volumes.items()
    ]
    predictor = {
        "minReplicas": 1,
        "maxReplicas": 1,
        # A rolling update would wait for a second set of GPUs.
        "deploymentStrategy": {"type": "Recreate"},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "containers": [container],
        "volumes": list(volumes.values()),
    }
    if spec.placement.gpus:
        predictor |= gpu_nodes.pod_fields()
    if service_account:
        predictor["serviceAccountName"] = service_account
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "InferenceService",
        "metadata": {
            "name": spec.name,
            "labels": {ARENA_LABEL: arena, "networking.kserve.io/visibility": "cluster-local"},
            "annotations": {f"{GROUP}/deploymentMode": MODE},
        },
        "spec": {"predictor": predictor},
    }


def key_secret(spec: ServerSpec, engine: Engine, service: Manifest) -> Manifest:
    """Owned by the service, so Kubernetes deletes it too: the arena only ever creates Secrets."""
    owner = {name: service[name] for name in ("apiVersion", "kind")}
    owner |= {name: service["metadata"][name] for name in ("name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": secret_name(spec),
            "labels": {ARENA_LABEL: service["metadata"]["labels"][ARENA_LABEL]},
            "ownerReferences": [owner],
        },
        "immutable": True,
        "stringData": {KEY_FIELD: spec.api_key} | _plugins(spec, engine),
    }


def secret_name(spec: ServerSpec) -> str:
    """Differs with the key, so a Secret left by an earlier service is never taken for it."""
    return f"{spec.name}-{hashlib.sha256(spec.api_key.encode()).hexdigest()[:10]}"


def _plugins(spec: ServerSpec, engine: Engine) -> dict[str, str]:
    """They travel in the Secret, so that the engine's stock image will do."""
    if not (engine.plugin_folder and engine.takes_adapters(spec.info)):
        return {}
    return {path.name: path.read_text() for path in sorted(engine.plugin_folder.glob("*.py"))}


def _volumes(spec: ServerSpec, engine: Engine) -> dict[Path, Manifest]:
    """By where each is mounted."""
    volumes: dict[Path, Manifest] = {
        Path("/dev/shm"): {"name": "shm", "emptyDir": {"medium": "Memory"}}
    }
    if engine.takes_adapters(spec.info):
        volumes[ADAPTER_FOLDER] = {"name": "adapters", "emptyDir": {}}
    if items := [{"key": name, "path": name} for name in _plugins(spec, engine)]:
        secret = {"secretName": secret_name(spec), "items": items}
        volumes[PLUGIN_FOLDER] = {"name": "plugins", "secret": secret}
    return volumes


def _container(spec: ServerSpec, engine: Engine, image: str, storage_uri: str) -> Manifest:
    launch = engine.launch(spec, MODEL_FOLDER, host="0.0.0.0", port=PORT)
    plain = {"STORAGE_URI": storage_uri, "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}
    # A pod has a loopback of its own, so that carries over. A path on this machine does not.
    plain |= {name: value for name, value in launch.environment.items() if name not in LOCAL_PATHS}
    uploads = Launch([], [])
    if engine.takes_adapters(spec.info):
        uploads = engine.adapter_uploads(ADAPTER_FOLDER, PLUGIN_FOLDER)
    plain |= uploads.environment
    key = {"secretKeyRef": {"name": secret_name(spec), "key": KEY_FIELD}}
    return {
        "name": "kserve-container",
        "image": image,
        "command": engine.image_program,
        # Kubernetes expands $(NAME) in arguments, and a file name is the submitter's text.
        "args": [argument.replace("$", "$$") for argument in launch.arguments + uploads.arguments],
        "env": [
            *({"name": name, "value": value} for name, value in plain.items()),
            {"name": engine.key_variable, "valueFrom": key},
        ],
        "ports": [{"containerPort": PORT, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": engine.health_path, "port": PORT}},
        "resources": _resources(spec),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        # Puts the end of the log in the pod's status.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _resources(spec: ServerSpec) -> Manifest:
    """Limits are given because KServe's defaults, 1 core and 2 GiB, would kill most models."""
    gpus = len(spec.placement.gpus)
    mebibytes = math.ceil(spec.placement.memory_bytes * max(gpus, 1) / 2**20)
    accelerators = {"nvidia.com/gpu": str(gpus)} if gpus else {}
    return {
        "requests": {"cpu": "1", "memory": f"{mebibytes}Mi", **accelerators},
        "limits": {"cpu": str(spec.threads), "memory": f"{4 * mebibytes}Mi", **accelerators},
    }
