"""A real Kubernetes API server with RBAC, and no nodes or controllers: nothing is ever run."""

import json
import os
import secrets
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes import config

from tests.services.processes import free_ports, running
from tests.support import program

# Enough to store InferenceServices. RINGSIDE_TEST_KSERVE_CRD names KServe's own, which checks them.
MINIMAL_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: inferenceservices.serving.kserve.io}
spec:
  group: serving.kserve.io
  scope: Namespaced
  names: {kind: InferenceService, plural: inferenceservices}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@dataclass
class Cluster:
    """Has two users: `admin`, and `arena`, who may do nothing until given a role."""

    folder: Path
    url: str
    tokens: dict

    @property
    def certificate(self):
        return str(self.folder / "certificates" / "apiserver.crt")

    def kubeconfig(self, user="admin"):
        cluster = {"server": self.url, "certificate-authority": self.certificate}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(content))
        return str(path)

    def api_client(self):
        return config.new_client_from_config(self.kubeconfig())

    def request(self, method, path, body=None, user="admin"):
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        options = {"json": body, "headers": headers, "verify": self.certificate, "timeout": 120}
        reply = requests.request(method, self.url + path, **options)
        assert reply.ok, reply.text
        return reply.json() if "json" in reply.headers["Content-Type"] else reply.text

    def install_kserve_crd(self):
        real = os.environ.get("RINGSIDE_TEST_KSERVE_CRD")
        crd = yaml.load(Path(real).read_text() if real else MINIMAL_CRD, yaml.CSafeLoader)
        self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)


@contextmanager
def kubernetes_api(folder):
    folder.mkdir(parents=True, exist_ok=True)
    client_port, peer_port, port = free_ports(3)
    store, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--initial-cluster=default={peer}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
    tokens = {"admin": secrets.token_hex(), "arena": secrets.token_hex()}
    cluster = Cluster(folder, f"https://127.0.0.1:{port}", tokens)
    api_server = _api_server_command(cluster, port, store)
    with (
        running(etcd, folder / "etcd.log", lambda: requests.get(f"{store}/health", timeout=9).ok),
        running(api_server, folder / "api.log", lambda: cluster.request("GET", "/readyz")),
    ):
        yield cluster


def _api_server_command(cluster, port, store):
    users, key = cluster.folder / "users.csv", cluster.folder / "signing.pem"
    users.write_text("{admin},admin,1,system:masters\n{arena},arena,2\n".format(**cluster.tokens))
    key.write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={cluster.folder}/certificates",
        f"--token-auth-file={users}",
        "--authorization-mode=RBAC",
        f"--service-account-issuer={cluster.url}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
