"""The engines, store and deployer that the settings choose. Each is built once per process."""

from functools import cache
from pathlib import Path

from django.conf import settings

from inference.artifacts.s3 import S3Store
from inference.artifacts.store import FolderStore, Store
from inference.deployers.base import Deployer
from inference.deployers.kserve import GPU_IMAGE, KServeDeployer
from inference.deployers.local import LocalDeployer
from inference.deployers.manifests import GpuNodes
from inference.engines.choice import Engines
from inference.engines.machine import Machine, discover_machine, stated_cluster


def in_cluster() -> bool:
    return settings.RINGSIDE_DEPLOYER == "kserve"


@cache
def engines() -> Engines:
    return Engines(
        _machine(),
        in_cluster=in_cluster(),
        gpu_images=[
            name.removesuffix(GPU_IMAGE)
            for name in settings.RINGSIDE_KSERVE_IMAGES
            if name.endswith(GPU_IMAGE)
        ],
        folder=engines_folder(),
        llama_server=settings.RINGSIDE_LLAMA_SERVER or None,
        vllm_python=settings.RINGSIDE_VLLM_PYTHON or None,
        max_context_tokens=settings.RINGSIDE_MAX_CONTEXT_TOKENS,
    )


@cache
def store() -> Store:
    folder = settings.RINGSIDE_HOME / "models"
    if settings.RINGSIDE_ARTIFACT_URL:
        return S3Store(settings.RINGSIDE_ARTIFACT_URL, cache=folder)
    return FolderStore(folder)


@cache
def deployer() -> Deployer:
    if not in_cluster():
        return LocalDeployer(settings.RINGSIDE_HOME / "servers", store(), engines())
    return KServeDeployer(
        store(),
        engines(),
        namespace=settings.RINGSIDE_KSERVE_NAMESPACE,
        arena=settings.RINGSIDE_KSERVE_ARENA,
        service_account=settings.RINGSIDE_KSERVE_SERVICE_ACCOUNT or None,
        images=settings.RINGSIDE_KSERVE_IMAGES,
        gpu_nodes=GpuNodes(
            taints=settings.RINGSIDE_KSERVE_GPU_TOLERATIONS,
            labels=settings.RINGSIDE_KSERVE_GPU_NODE_SELECTOR,
            runtime_class=settings.RINGSIDE_KSERVE_GPU_RUNTIME_CLASS,
        ),
    )


def engines_folder() -> Path:
    return settings.RINGSIDE_HOME / "engines"


def trained_folder() -> Path:
    """Holds a folder for each model that the arena has trained."""
    return (settings.RINGSIDE_HOME / "trained").resolve()


def work_folder(artifact_key: str) -> Path:
    """Where an artifact is downloaded and quantized, before it is stored."""
    return settings.RINGSIDE_HOME / "cache" / artifact_key


def _machine() -> Machine:
    if in_cluster():
        return stated_cluster(
            gpu_name=settings.RINGSIDE_KSERVE_GPU_NAME,
            gpu_count=settings.RINGSIDE_KSERVE_GPU_COUNT,
            gpu_memory_bytes=int(settings.RINGSIDE_KSERVE_GPU_MEMORY_GB * 1e9),
        )
    budget = settings.RINGSIDE_MEMORY_BUDGET_GB
    return discover_machine(int(budget * 1e9) if budget else None)
