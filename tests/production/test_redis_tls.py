import subprocess
import sys

import pytest
from redis import Redis

from tests.services.processes import running
from tests.site import Site, free_port
from tests.support import program

pytestmark = pytest.mark.services

CONNECT = "from arena.celery import app; app.connection_for_write().connect()"


@pytest.fixture
def self_signed(tmp_path):
    """The URL of a Redis server, and the certificate that it has signed itself."""
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    sign = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key]
    sign += ["-out", certificate, "-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(sign, check=True, capture_output=True)
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", ""]
    command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
    command += ["--tls-cert-file", certificate, "--tls-key-file", key]
    url = f"rediss://127.0.0.1:{port}/0"
    client = Redis.from_url(url, ssl_ca_certs=certificate)
    with running(command, tmp_path / "redis.log", client.ping), client:
        yield url, certificate


def test_the_broker_trusts_only_a_certificate_that_it_can_verify(self_signed, tmp_path):
    def connect(url):
        environment = Site(tmp_path, REDIS_URL=url).environment
        command = [sys.executable, "-c", CONNECT]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    url, certificate = self_signed
    assert "CERTIFICATE_VERIFY_FAILED" in connect(url).stderr
    trusting = connect(f"{url}?ssl_ca_certs={certificate}")
    assert (trusting.returncode, trusting.stderr) == (0, "")
