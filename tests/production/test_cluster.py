"""A submission through S3 and a real Kubernetes API server. The test plays KServe's controller."""

import pytest

from tests.scripted_server import ScriptedServer
from tests.services.kubernetes_api import kubernetes_api
from tests.services.stack import site_of_size
from tests.support import CHAT_MODEL, wait_for

pytestmark = [pytest.mark.services, pytest.mark.real_model]

SERVICES = "/apis/serving.kserve.io/v1beta1/namespaces/default/inferenceservices"


def test_a_model_goes_from_the_hub_to_the_bucket_and_the_cluster_and_back_out(tmp_path):
    with kubernetes_api(tmp_path / "kubernetes") as cluster, ScriptedServer() as pod:
        cluster.install_kserve_crd()
        settings = {"DEPLOYER": "kserve", "KSERVE_NAMESPACE": "default", "KSERVE_GPU_NAME": "L4"}
        settings["KUBECONFIG"] = cluster.kubeconfig()
        with site_of_size("production", tmp_path, s3=True, web_processes=1, **settings) as site:
            name = site.submit(model_repo=CHAT_MODEL)
            [service] = wait_for(lambda: cluster.request("GET", SERVICES)["items"], "a service")
            [container] = service["spec"]["predictor"]["containers"]
            prefix = container["env"][0]["value"].removeprefix("s3://models/")
            assert f"{prefix}model.safetensors" in site.stack.stored_keys()
            assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
            assert len(f"{service['metadata']['name']}-predictor-{'n' * 29}") <= 63
            path = f"{SERVICES}/{service['metadata']['name']}"

            def report(**ready):
                address = {"url": pod.base_url.removesuffix("/v1")}
                status = {"address": address, "conditions": [{"type": "Ready", **ready}]}
                cluster.request("PATCH", f"{path}/status", {"status": status})

            report(status="False", message="Insufficient nvidia.com/gpu")
            route = f"submissions/{name}/"
            wait_for(
                lambda: "Insufficient" in str(site.api("GET", route)["waiting_for"]), "the reason"
            )
            report(status="True")
            site.wait_until_deployed(name)
            deployed = site.api("GET", route)
            assert (deployed["engine"], deployed["gpu_counts"]) == ("vllm", {"L4": 1})

            site.api("POST", f"{route}teardown/")
            wait_for(lambda: site.status(name) == "torndown", "the teardown")
            assert "deletionTimestamp" in cluster.request("GET", path)["metadata"]
            assert site.stack.stored_keys() == set()
