"""On a real API server. No controller runs, so the tests write the status that KServe would."""

import base64
import json
import uuid
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import yaml
from kubernetes.client import ApiException, CoreV1Api

from inference.deployers.base import State
from inference.deployers.kserve import KServeDeployer
from inference.deployers.manifests import GpuNodes
from inference.engines.capacity import place
from inference.engines.choice import Engines
from inference.engines.machine import stated_cluster
from inference.errors import PermanentError, RetryableError
from tests.inference.deployers.serving import API_KEY, LLAMA_8B, server_spec
from tests.services.kubernetes_api import Cluster, kubernetes_api
from tests.services.processes import free_ports
from tests.support import REPOSITORY, wait_for

pytestmark = pytest.mark.services

MACHINE = stated_cluster(gpu_name="T4", gpu_count=4, gpu_memory_bytes=16 << 30)
ENGINES = Engines(MACHINE, in_cluster=True)
STORE = SimpleNamespace(uri=lambda key: f"s3://models/{key}/")
PLACEMENT = place(ENGINES.demand(ENGINES.vllm, LLAMA_8B), MACHINE, [], whole_gpus=True)
SPEC = server_spec(placement=PLACEMENT)
RBAC = "rbac.authorization.k8s.io"
# All that the deployer may do in these tests.
ACCESS = yaml.safe_load_all((REPOSITORY / "deploy/kubernetes/access.yaml").read_text())
[RULES] = [each["rules"] for each in ACCESS if each["kind"] == "Role"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes_api(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.install_kserve_crd()
        yield cluster


@pytest.fixture
def namespace(cluster, monkeypatch):
    name = uuid.uuid4().hex
    cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    role = {"metadata": {"name": "arena"}, "rules": RULES}
    binding = {
        "metadata": {"name": "arena"},
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "arena"},
        "subjects": [{"kind": "User", "name": "arena"}],
    }
    cluster.request("POST", f"/apis/{RBAC}/v1/namespaces/{name}/roles", role)
    cluster.request("POST", f"/apis/{RBAC}/v1/namespaces/{name}/rolebindings", binding)
    monkeypatch.setenv("KUBECONFIG", cluster.kubeconfig("arena"))

    def permitted():
        with suppress(AssertionError):
            return cluster.request("GET", services(name), user="arena")

    wait_for(permitted)
    return name


@pytest.fixture
def deployer(namespace):
    return KServeDeployer(STORE, ENGINES, namespace=namespace, service_account="model-reader")


@pytest.fixture
def service(cluster, namespace):
    def request(method="GET", suffix="", body=None):
        return cluster.request(method, f"{services(namespace)}/model-1{suffix}", body)

    return request


def services(namespace):
    return f"/apis/serving.kserve.io/v1beta1/namespaces/{namespace}/inferenceservices"


def container(service):
    return service()["spec"]["predictor"]["containers"][0]


def report(service, **status):
    service("PATCH", "/status", {"status": status})


def test_the_service_runs_vllm_on_the_stored_files_with_its_gpus(deployer, service):
    assert deployer.start(SPEC).state == State.STARTING
    made = container(service)
    assert made["image"].startswith("vllm/vllm-openai:v")
    assert {"name": "STORAGE_URI", "value": "s3://models/abc/"} in made["env"]
    assert made["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert "--model /mnt/models " in " ".join(made["args"])
    assert "--tensor-parallel-size 2 " in " ".join(made["args"])


def test_the_mode_has_the_name_that_every_kserve_knows(deployer, service):
    deployer.start(SPEC)
    mode = service()["metadata"]["annotations"]["serving.kserve.io/deploymentMode"]
    assert mode == "RawDeployment"


def test_a_helper_with_a_gpu_gets_its_image_and_may_use_the_gpu_nodes(namespace, service):
    nodes = GpuNodes(["nvidia.com/gpu", "pool=a:NoSchedule"], {"gpu": "t4"}, "nvidia")
    images = {"transformers": "plain", "transformers_gpu": "cuda"}
    deployer = KServeDeployer(STORE, ENGINES, namespace=namespace, images=images, gpu_nodes=nodes)
    deployer.start(server_spec(engine="transformers", placement=PLACEMENT))
    predictor = service()["spec"]["predictor"]
    assert container(service)["image"] == "cuda"
    assert (predictor["nodeSelector"], predictor["runtimeClassName"]) == ({"gpu": "t4"}, "nvidia")
    assert predictor["tolerations"] == [
        {"key": "nvidia.com/gpu", "operator": "Exists"},
        {"key": "pool", "operator": "Equal", "value": "a", "effect": "NoSchedule"},
    ]


def test_a_gguf_pod_has_as_many_threads_as_processors_and_keeps_off_gpu_nodes(deployer, service):
    info = LLAMA_8B.model_copy(update={"gguf_file": "m.gguf"})
    deployer.start(server_spec(engine="llama_cpp", info=info))
    made = container(service)
    assert dict(pairwise(made["args"]))["--threads"] == made["resources"]["limits"]["cpu"] == "4"
    assert ":server-b" in made["image"]
    assert "tolerations" not in service()["spec"]["predictor"]


def container_status(state, last=None):
    common = {"name": "main", "image": "x", "imageID": "", "ready": False, "restartCount": 1}
    return [common | {"state": state, "lastState": {"terminated": last} if last else {}}]


BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
CRASH = {"exitCode": 1, "message": "Loading\nCUDA out of memory."}
NO_NODE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
PODS = {
    "The model server exited: CUDA out of memory.": (
        State.DEAD,
        {"containerStatuses": container_status(BACKING_OFF, CRASH)},
    ),
    "The model server was killed for lack of memory.": (
        State.DEAD,
        {"containerStatuses": container_status({"terminated": CRASH | {"reason": "OOMKilled"}})},
    ),
    "The model's download exited: Access denied.": (
        State.DEAD,
        {
            "initContainerStatuses": container_status(
                BACKING_OFF, CRASH | {"message": "Access denied"}
            )
        },
    ),
    "ErrImagePull.": (
        State.STARTING,
        {"containerStatuses": container_status({"waiting": {"reason": "ErrImagePull"}})},
    ),
    "Untolerated taint.": (
        State.STARTING,
        {"conditions": [NO_NODE | {"message": "Untolerated taint."}]},
    ),
    "KServe has not reported on it yet.": (
        State.STARTING,
        {"initContainerStatuses": container_status({"terminated": {"exitCode": 0}})},
    ),
}


@pytest.mark.parametrize("reason", PODS)
def test_a_pods_trouble_is_reported_at_once(deployer, cluster, namespace, reason):
    state, pod_status = PODS[reason]
    deployer.start(SPEC)
    core = f"/api/v1/namespaces/{namespace}"
    cluster.request("POST", f"{core}/serviceaccounts", {"metadata": {"name": "default"}})
    metadata = {"name": "pod", "labels": {"serving.kserve.io/inferenceservice": "model-1"}}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "x"}]}}
    cluster.request("POST", f"{core}/pods", pod)
    cluster.request("PATCH", f"{core}/pods/pod/status", {"status": pod_status})
    status = deployer.status("model-1")
    assert (status.state, status.reason) == (state, reason)


def test_the_predictor_is_a_valid_pod(deployer, service, cluster, namespace):
    deployer.start(SPEC)
    predictor = service()["spec"]["predictor"]
    pod = {key: predictor[key] for key in ("containers", "volumes", "tolerations")}
    core = f"/api/v1/namespaces/{namespace}"
    cluster.request("POST", f"{core}/serviceaccounts", {"metadata": {"name": "default"}})
    body = {"metadata": {"name": "pod"}, "spec": pod}
    made = cluster.request("POST", f"{core}/pods?dryRun=All&fieldValidation=Strict", body)
    assert made["status"]["qosClass"] == "Burstable"


def test_the_key_is_only_in_a_secret_that_the_service_owns(deployer, service, cluster, namespace):
    deployer.start(SPEC)
    [secret] = cluster.request("GET", f"/api/v1/namespaces/{namespace}/secrets")["items"]
    reference = {"secretKeyRef": {"name": secret["metadata"]["name"], "key": "api-key"}}
    assert {"name": "VLLM_API_KEY", "valueFrom": reference} in container(service)["env"]
    assert base64.b64decode(secret["data"]["api-key"]).decode() == API_KEY
    assert secret["metadata"]["ownerReferences"][0]["uid"] == service()["metadata"]["uid"]
    assert API_KEY not in json.dumps(service())


def test_a_vllm_pod_can_be_sent_adapters_by_whoever_has_the_key(
    deployer, service, cluster, namespace
):
    deployer.start(SPEC)
    made, volumes = container(service), service()["spec"]["predictor"]["volumes"]
    environment = {entry["name"]: entry.get("value") for entry in made["env"]}
    mounts = {mount["mountPath"]: mount["name"] for mount in made["volumeMounts"]}
    uploads = str(deployer.adapters("http://model-1/v1", API_KEY).upload_folder)
    assert environment["RINGSIDE_ADAPTER_UPLOADS"] == uploads
    assert {"name": mounts[uploads], "emptyDir": {}} in volumes

    [secret] = cluster.request("GET", f"/api/v1/namespaces/{namespace}/secrets")["items"]
    [plugins] = [v["secret"] for v in volumes if v["name"] == mounts[environment["PYTHONPATH"]]]
    modules = {item["key"] for item in plugins["items"]}
    assert plugins["secretName"] == secret["metadata"]["name"]
    assert modules == secret["data"].keys() - {"api-key"}
    middleware = [value for flag, value in pairwise(made["args"]) if flag == "--middleware"]
    assert [f"{each.partition('.')[0]}.py" in modules for each in middleware] == [True, True]
    assert middleware[-1].endswith("RequireKey")


def test_starting_twice_changes_nothing(deployer, service):
    deployer.start(SPEC)
    before = service()
    deployer.start(SPEC)
    assert service() == before


def test_a_service_whose_key_could_not_be_stored_is_made_again(
    deployer, service, cluster, namespace, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(CoreV1Api, "create_namespaced_secret", Mock(side_effect=ApiException(503)))
        with pytest.raises(RetryableError, match="503"):
            deployer.start(SPEC)
    assert deployer.status("model-1").state == State.MISSING
    service("PATCH", body={"metadata": {"finalizers": None}})  # The garbage collector's part.
    deployer.start(SPEC)
    assert len(cluster.request("GET", f"/api/v1/namespaces/{namespace}/secrets")["items"]) == 1


def test_a_pod_gets_its_engines_environment_but_no_path_of_this_machine(namespace, service):
    deployer = KServeDeployer(STORE, ENGINES, namespace=namespace, images={"transformers": "own"})
    deployer.start(SPEC)
    assert {"name": "VLLM_HOST_IP", "value": "127.0.0.1"} in container(service)["env"]
    assert "PATH" not in [entry["name"] for entry in container(service)["env"]]
    deployer.stop("model-1")
    service("PATCH", body={"metadata": {"finalizers": None}})
    deployer.start(server_spec(engine="transformers"))
    assert "PYTHONPATH" not in [entry["name"] for entry in container(service)["env"]]


def test_ready_gives_the_address_inside_the_cluster(deployer, service):
    deployer.start(SPEC)
    url = "http://model-1-predictor.arena.svc.cluster.local"
    report(service, conditions=[{"type": "Ready", "status": "True"}], address={"url": url})
    status = deployer.status("model-1")
    assert (status.state, status.base_url) == (State.READY, f"{url}/v1")


def test_a_service_that_is_not_ready_says_why(deployer, service):
    deployer.start(SPEC)
    report(service, conditions=[{"type": "Ready", "status": "False", "message": "No replicas."}])
    status = deployer.status("model-1")
    assert (status.state, status.reason) == (State.STARTING, "No replicas.")


def test_a_failed_load_is_dead_with_its_cause_and_then_replaced(deployer, service):
    deployer.start(SPEC)
    failure = {"reason": "ModelLoadFailed", "message": "Loading\nCUDA out of memory."}
    report(
        service, modelStatus={"transitionStatus": "BlockedByFailedLoad", "lastFailureInfo": failure}
    )
    assert deployer.status("model-1").reason == "The model server failed: CUDA out of memory."
    with pytest.raises(RetryableError):
        deployer.start(SPEC)
    service("PATCH", body={"metadata": {"finalizers": None}})  # The garbage collector's part.
    assert deployer.start(SPEC).state == State.STARTING


def test_stop_deletes_the_service_and_can_be_repeated(deployer, service):
    deployer.start(SPEC)
    assert deployer.running() == ["model-1"]
    deployer.stop("model-1")
    assert (deployer.running(), deployer.status("model-1").state) == ([], State.MISSING)
    service("PATCH", body={"metadata": {"finalizers": None}})
    deployer.stop("model-1")
    assert deployer.status("model-1").state == State.MISSING


def test_another_arenas_service_is_never_touched(deployer, service, namespace):
    KServeDeployer(STORE, ENGINES, namespace=namespace, arena="other").start(SPEC)
    before = service()
    assert deployer.running() == []
    assert deployer.status("model-1").state == State.MISSING
    deployer.stop("model-1")
    with pytest.raises(PermanentError, match="another's model-1"):
        deployer.start(SPEC)
    assert service() == before


def test_a_gguf_file_name_is_not_expanded_by_kubernetes(deployer, service):
    info = LLAMA_8B.model_copy(update={"gguf_file": "$(STORAGE_URI).gguf"})
    deployer.start(server_spec(engine="llama_cpp", info=info))
    assert "/mnt/models/$$(STORAGE_URI).gguf" in container(service)["args"]


def test_an_engine_without_an_image_is_refused(deployer):
    with pytest.raises(PermanentError, match="no image of the transformers engine"):
        deployer.start(server_spec(engine="transformers"))


def test_a_missing_permission_is_named(namespace):
    with pytest.raises(PermanentError, match=r'cannot list resource "inferenceservices"'):
        KServeDeployer(STORE, ENGINES, namespace="default").running()


def test_an_unreachable_cluster_is_a_passing_fault(cluster, monkeypatch):
    closed = Cluster(cluster.folder, f"https://127.0.0.1:{free_ports(1)[0]}", {"nobody": "x"})
    monkeypatch.setenv("KUBECONFIG", closed.kubeconfig("nobody"))
    with pytest.raises(RetryableError, match="could not be reached"):
        KServeDeployer(STORE, ENGINES, namespace="default").status("model-1")
