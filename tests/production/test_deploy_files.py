"""The files in deploy/, checked by the tools that read them. No image is built and no pod runs."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.services.kubernetes_api import kubernetes_api
from tests.site import Site
from tests.support import REPOSITORY, program

pytestmark = pytest.mark.services

DEPLOY = REPOSITORY / "deploy"
WORKER = "system:serviceaccount:ringside:worker"


@pytest.fixture(scope="module")
def objects():
    rendered = subprocess.check_output([program("kubectl"), "kustomize", DEPLOY / "kubernetes"])
    return list(yaml.safe_load_all(rendered))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes_api(tmp_path_factory.mktemp("kubernetes")) as cluster:
        command = [program("kubectl"), "--kubeconfig", cluster.kubeconfig()]
        command += ["--cache-dir", cluster.folder, "apply", "-k", DEPLOY / "kubernetes"]
        # A pod template that its namespace's security level forbids is only a warning.
        subprocess.run([*command, "--validate=strict", "--warnings-as-errors"], check=True)
        yield cluster


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def accepts(folder, arguments):
    return Site(folder).run(*arguments, "--help", check=False).returncode == 0


def test_every_pod_is_admitted_as_restricted_and_runs_a_real_command(cluster, objects, tmp_path):
    pods = "/api/v1/namespaces/ringside/pods?dryRun=All"
    # A controller would make this one.
    account = {"metadata": {"name": "default"}}
    cluster.request("POST", "/api/v1/namespaces/ringside/serviceaccounts", account)
    [settings] = of_kind(objects, "ConfigMap")
    deployments = of_kind(objects, "Deployment")
    assert len(deployments) == 4
    for deployment in deployments:
        spec = deployment["spec"]["template"]["spec"]
        cluster.request("POST", pods, {"metadata": {"name": "trial"}, "spec": spec})
        [container] = spec["containers"]
        assert container["image"] == "registry.example/ringside:0.2.0"
        assert container["envFrom"][0]["configMapRef"]["name"] == settings["metadata"]["name"]
        assert accepts(tmp_path, container["args"])


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "is_allowed"),
    [
        ("create", "serving.kserve.io", "inferenceservices", "ringside-models", True),
        ("update", "serving.kserve.io", "inferenceservices", "ringside-models", False),
        ("create", "", "secrets", "ringside-models", True),
        ("get", "", "secrets", "ringside-models", False),
        ("create", "", "pods", "ringside-models", False),
        ("create", "serving.kserve.io", "inferenceservices", "ringside", False),
        ("get", "", "secrets", "ringside", False),
    ],
)
def test_a_worker_may_only_deploy_models(cluster, verb, group, resource, namespace, is_allowed):
    attributes = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    review = {"spec": {"user": WORKER, "resourceAttributes": attributes}}
    answer = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    assert answer["status"]["allowed"] == is_allowed


def test_the_clusters_settings_pass_djangos_deployment_checks(objects, tmp_path):
    [settings] = of_kind(objects, "ConfigMap")
    command = [sys.executable, REPOSITORY / "manage.py", "check", "--deploy"]
    environment = Site(tmp_path).environment | settings["data"]
    output = subprocess.check_output([*command, "--fail-level=DEBUG"], env=environment, text=True)
    # The two ask for HSTS on subdomains, which are not the arena's.
    assert output == "System check identified no issues (2 silenced).\n"


def test_compose_reads_its_file_and_needs_a_password(tmp_path):
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json"]
    bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    assert b"POSTGRES_PASSWORD" in subprocess.run(command, env=bare, capture_output=True).stderr
    config = json.loads(subprocess.check_output(command, env=bare | {"POSTGRES_PASSWORD": "x1"}))
    arena = config["services"]["arena"]
    assert arena["environment"]["RINGSIDE_DATABASE_URL"].startswith("postgresql://ringside:x1@")
    assert accepts(tmp_path, arena["command"])


def test_compose_passes_on_the_settings_beside_its_file(tmp_path):
    settings = {"RINGSIDE_SIGNUP": "open", "RINGSIDE_PUBLIC_URL": "https://arena.example"}
    (tmp_path / "arena.env").write_text("".join(f"{key}={settings[key]}\n" for key in settings))
    copy = shutil.copy(DEPLOY / "compose.yaml", tmp_path)
    shutil.copy(DEPLOY / "from-shell.conf", tmp_path)
    exported = {"RINGSIDE_TRUSTED_PROXIES": "172.18.0.1"}
    command = [program("docker-compose"), "-f", copy, "config", "--format=json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "POSTGRES_PASSWORD": "x1"}
    config = json.loads(subprocess.check_output(command, env=environment | exported))
    assert (settings | exported).items() <= config["services"]["arena"]["environment"].items()
