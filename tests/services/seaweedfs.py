"""A real S3 server: `with seaweedfs(folder) as s3`, then give `s3.environment` to its clients."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import boto3
from botocore.config import Config

from tests.services.processes import running, saved_ports
from tests.support import program

KEY_ID, SECRET = "ringside-test", "ringside-test-secret"
BUCKET = "models"


@dataclass
class S3Server:
    endpoint: str
    process: subprocess.Popen | None = None

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        session = boto3.session.Session(KEY_ID, SECRET, region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1})
        return session.client("s3", endpoint_url=self.endpoint, config=config)


@contextmanager
def seaweedfs(folder):
    """Has the bucket `models`. Enter again with the same folder to end an outage."""
    folder.mkdir(parents=True, exist_ok=True)
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    flags = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(flags, saved_ports(folder, len(flags)), strict=True))
    command = [program("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1024", "-volume.max=32"]
    command += [f"{flag}={number}" for flag, number in ports.items()]
    server = S3Server(f"http://127.0.0.1:{ports['-s3.port']}")
    client = server.client()
    with running(command, folder / "weed.log", lambda: _accepts_writes(client)) as server.process:
        yield server


def _accepts_writes(client):
    if not client.list_buckets()["Buckets"]:
        client.create_bucket(Bucket=BUCKET)
    client.put_object(Bucket=BUCKET, Key="probe", Body=b"probe")
    return client.delete_object(Bucket=BUCKET, Key="probe")
