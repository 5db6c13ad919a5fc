"""How a submission gets its id."""

import hashlib
import re

from django.db.models import Max

from arena.submissions.deployments import hosting
from arena.submissions.models import Submission

MAX_ID_LENGTH = 32


def name_of(repo: str) -> str:
    repo = repo.removeprefix(f"{hosting.trained_folder()}/")
    name = re.sub("[^a-z0-9]", "-", repo.lower())
    if not name.strip("-") or (name.startswith("-") and not repo.isascii()):
        # What is left would tell no two such names apart, and a command takes it for an option.
        name = f"{name.strip('-')[:100] or 'model'}-{_hash_of(repo)}"
    return name[:200]


def _hash_of(repo: str) -> int:
    return int(hashlib.sha256(repo.encode()).hexdigest(), 16) % 100_000


def format_id(repo: str, version: int) -> str:
    name, suffix = name_of(repo), f"_v{version}"
    if len(name + suffix) > MAX_ID_LENGTH:
        suffix = f"_{_hash_of(repo)}{suffix}"
    return name[: MAX_ID_LENGTH - len(suffix)] + suffix


def next_version(repo: str) -> int:
    """Passes over an id that an imported model holds. The caller holds the roster lock."""
    latest = Submission.objects.filter(name=name_of(repo)).aggregate(n=Max("version"))["n"]
    version = (latest or 0) + 1
    while Submission.objects.filter(submission_id=format_id(repo, version)).exists():
        version += 1
    return version
