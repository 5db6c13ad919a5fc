"""What `ringside demo` sets up: an operator, and small real models that run on a CPU."""

import json
import secrets
import shlex
from typing import Any

from django.conf import settings

from arena.accounts.models import User
from arena.accounts.users import ensure_account
from arena.battles.models import Vote
from arena.core.database import write_transaction
from arena.core.encryption import Secret, UnreadableSecret
from arena.core.policy import update_policy
from arena.evaluations.demo import set_up_demo_evaluations
from arena.gateway.keys import create_key, key_of_secret
from arena.submissions.intake.creation import create_submission
from arena.submissions.lifecycle.actions import retry
from arena.submissions.models import RUNNING, Status, Submission

USERNAME = "demo"

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
# It scores how relevant a reply is. A trained reward model of any worth is too slow on a CPU.
_SCORER = "cross-encoder/ms-marco-MiniLM-L6-v2"

# Models this small ramble unless they are told to be brief and sampled with care.
_BE_BRIEF = "Answer clearly, in two or three sentences."
_SOUND = {"temperature": 0.3, "top_p": 0.9, "repetition_penalty": 1.05, "max_output_tokens": 160}
_OVERHEATED = {"temperature": 2.0, "max_output_tokens": 64}
VOTES_BEFORE_THE_WEAK_MODEL = 5


def set_up_demo() -> User:
    """Submits the chat models on the first start. Later starts only retry those that failed."""
    with write_transaction():
        operator = ensure_account(USERNAME, promote=True)
        if not operator.submissions.exists():
            update_policy({"min_voters": 1}, actor=None)
            _submit_models(operator)
    # The usual cause is a first start with no network.
    ours = operator.submissions.filter(model_repo__in=(SMALL_MODEL, _LARGE, _SCORER))
    for submission in ours.filter(status=Status.FAILED).order_by("pk"):
        if submission.status_changes.latest("pk").is_automatic:
            retry(submission, reason="The demo started again.")
    return operator


def advance_demo(operator: User) -> bool:
    """Sets up the evaluations a step at a time, as their models come up. True once that is done."""
    submissions = operator.submissions.order_by("pk")
    scorer = submissions.filter(model_repo=_SCORER).first()
    baseline = submissions.filter(model_repo=SMALL_MODEL).first()
    if not (scorer and baseline and settings.RINGSIDE_AUTO_EVALUATE):
        return True
    # Read before the step: a model that comes up during it may make another step due.
    statuses = list(submissions.values_list("status", flat=True))
    set_up_demo_evaluations(operator, scorer=scorer, baseline=baseline)
    are_up = Status.PENDING not in statuses and any(status in RUNNING for status in statuses)
    return are_up and submissions.count() == len(statuses)


def add_weak_model(operator: User) -> bool:
    """Gives the arena something to retire. True once that is done.

    The model writes nonsense, so it waits until the first battles are over.
    """
    small = operator.submissions.filter(model_repo=SMALL_MODEL)
    if small.filter(generation_params__temperature=_OVERHEATED["temperature"]).exists():
        return True
    votes = Vote.objects.filter(battle__isnull=False)[:VOTES_BEFORE_THE_WEAK_MODEL].count()
    if votes < VOTES_BEFORE_THE_WEAK_MODEL or not small.filter(status__in=RUNNING).exists():
        return False
    fields = {"model_name": "SmolLM2 135M, overheated", "generation_params": _OVERHEATED}
    create_submission({"model_repo": SMALL_MODEL, **fields}, actor=operator)
    return True


def demo_password(operator: User) -> str | None:
    """A generated password, or None once the operator has chosen their own."""
    path = settings.RINGSIDE_HOME / "demo-password"
    if not operator.has_usable_password():
        password = secrets.token_urlsafe(12)
        path.write_text(Secret.seal(password).ciphertext)
        operator.set_password(password)
        operator.save(update_fields=["password"])
        return password
    try:
        password = Secret(path.read_text()).reveal()
    except (FileNotFoundError, UnreadableSecret):
        return None
    return password if operator.check_password(password) else None


def demo_key(operator: User) -> str | None:
    """A product's key, the same at each start. None once the operator has revoked it."""
    path = settings.RINGSIDE_HOME / "demo-key"
    try:
        secret = Secret(path.read_text()).reveal()
    except (FileNotFoundError, UnreadableSecret):
        _, secret = create_key({"name": "Demo", "rate": "600/minute"}, actor=operator)
        path.write_text(Secret.seal(secret).ciphertext)
    return secret if key_of_secret(secret) else None


def curl_line(url: str, key: str) -> str:
    body = {"model": "champion", "messages": [{"role": "user", "content": "Why is the sky blue?"}]}
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return shlex.join(["curl", f"{url}/v1/chat/completions", *headers, "-d", json.dumps(body)])


def _submit_models(operator: User) -> None:
    def submit(name: str, repo: str, **fields: Any) -> Submission:
        return create_submission({"model_name": name, "model_repo": repo, **fields}, actor=operator)

    sound = {"system_prompt": _BE_BRIEF, "generation_params": _SOUND}
    submit("SmolLM2 135M", SMALL_MODEL, **sound)
    scorer = submit("MiniLM relevance scorer", _SCORER, submission_type="reward")
    submit(
        "SmolLM2 135M, best of 4",
        SMALL_MODEL,
        system_prompt=_BE_BRIEF,
        generation_params=_SOUND | {"temperature": 0.5, "best_of": 4},
        reward_model=scorer.submission_id,
    )
    submit("SmolLM2 360M", _LARGE, **sound)
    submit(
        "SmolLM2 360M, terse",
        _LARGE,
        system_prompt="Answer in one short sentence.",
        generation_params=_SOUND,
    )
