import json

from django.core.files.uploadedfile import SimpleUploadedFile

from arena.core.encryption import Secret
from arena.evaluations.running import runner
from arena.evaluations.running.runs import find_run, start_run
from arena.submissions.models import Artifact, Deployment
from tests.arena.submissions.factories import make_submission


def upload(rows, name="set.json"):
    return SimpleUploadedFile(name, json.dumps(rows).encode())


def evaluate(kind, submission=None, **options):
    run = start_run(kind, submission, **options, actor=None)
    runner.work()
    return find_run(run.pk)


def prefers_good(body):
    """A scripted judge: for the chat that says "good" in a comparison, and 8 for a persona."""
    quoted = body["messages"][-1]["content"].split("\n")[2]
    return "8" if '"chat"' in quoted else "first" if "good" in quoted else "second"


def make_helper(name, kind, url, model=None, api_key=""):
    """A deployed reward model or guard, whose server is already at `url`."""
    deployment = Deployment.objects.create(
        name=model or name,
        artifact=Artifact.objects.create(key=name, source={}, info={"task": "classify"}),
        engine="transformers",
        state="ready",
        base_url=url,
        api_key=Secret.seal(api_key),
    )
    return make_submission(name, submission_type=kind, deployment=deployment)
