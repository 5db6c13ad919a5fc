"""The deploy, wait-until-ready and stress-check stages."""

import asyncio
import time

from django.conf import settings
from django.utils import timezone

from arena.submissions.availability import healthy_submissions
from arena.submissions.deployments.capacity import (
    check_room_beside_helpers,
    demand_of,
    place_in_line,
)
from arena.submissions.deployments.tending import (
    PLACED,
    join_deployment,
    needs_tending,
    tend_server,
)
from arena.submissions.lifecycle.dependencies import dependencies_of
from arena.submissions.models import Deployment, DeploymentState, Submission, SubmissionType
from arena.submissions.pipeline.stage import Attempt, Wait
from arena.submissions.recipes import guard_of, recipe_of, scorer_of, with_servers
from inference.artifacts.disk import format_bytes
from inference.chat.recipes import Guard, Recipe, Scorer
from inference.engines.capacity import Placement
from inference.errors import ModelError, PermanentError, RetryableError
from inference.measuring.stress import StressCheck, stress_check


def deploy(attempt: Attempt) -> None:
    submission = attempt.submission
    # First, or it might take the room that its own helper needs.
    if pending := dependencies_of(submission).exclude(deployment__state__in=PLACED).first():
        raise Wait(f"Waiting for {pending} to be deployed.", seconds=5)
    demand = demand_of(attempt.artifact, submission.engine)
    check_room_beside_helpers(submission, demand)
    with attempt.locked():
        deployment = join_deployment(submission)
    if deployment.state == DeploymentState.STOPPING:
        raise Wait("Waiting for an earlier server of this model to stop.", seconds=2)
    if deployment.state not in PLACED:
        memory = format_bytes(demand.gpu_bytes or demand.memory_bytes)
        raise Wait(f"Waiting for {memory} of memory, number {place_in_line(deployment)} in line.")
    attempt.update_submission(gpu_counts=Placement.model_validate(deployment.placement).gpu_counts)
    if others := deployment.submissions.exclude(pk=submission.pk).count():
        attempt.log(f"Sharing a {submission.engine} server with {others} more.")
    else:
        attempt.log(f"Starting a {submission.engine} server.")
    _tend(deployment)


def wait_until_ready(attempt: Attempt) -> None:
    """Holds no thread while the model loads: the reconciler wakes it."""
    deployment = Deployment.objects.get(submissions=attempt.submission)
    _tend(deployment)
    if deployment.state == DeploymentState.READY:
        attempt.log("The server is ready.")
        return
    # From the server's latest start, so that the time the arena was down does not count.
    waited = timezone.now() - max(filter(None, [attempt.row.started_at, deployment.started_at]))
    if waited.total_seconds() > attempt.stage.deadline_seconds:
        cause = deployment.detail.removesuffix(".") or "it was still loading"
        raise PermanentError(
            f"The server was not ready after {attempt.stage.deadline_seconds:g} seconds ({cause});"
            " submit a smaller model, or ask an operator."
        )
    raise Wait(f"Waiting for the server to load the model. {deployment.detail}".strip(), seconds=5)


def check_under_stress(attempt: Attempt) -> None:
    submission = with_servers(Submission.objects.all()).get(pk=attempt.submission.pk)
    if absent := dependencies_of(submission).exclude(pk__in=healthy_submissions()).first():
        raise Wait(f"Waiting for {absent} to be ready.", seconds=5)
    try:
        subject = _subject(submission)
    except ModelError:
        raise Wait("Waiting for the server to restart.", seconds=5) from None
    started = time.monotonic()
    result = asyncio.run(_stress(attempt, subject))
    attempt.update_submission(stress_check=result.as_dict())
    for warning in result.warnings:
        attempt.log(warning)
    for error in result.errors:
        attempt.log(f"A request failed: {error}")
    if not result.failed:
        attempt.log(f"{result.requests} requests, {result.as_dict()['mean']:.2f} s on average.")
        return
    cause = result.errors[0].removesuffix(".")
    verdict = f"{result.failed} of {result.requests} test requests failed ({cause})"
    if not result.latencies and time.monotonic() - started >= settings.RINGSIDE_REPLY_TIMEOUT:
        raise PermanentError(f"{verdict}; make it answer sooner, or lower max_output_tokens.")
    raise RetryableError(f"{verdict}.")


async def _stress(attempt: Attempt, subject: Recipe | Scorer | Guard) -> StressCheck:
    try:
        async with asyncio.timeout(attempt.remaining_seconds):
            return await stress_check(subject, timeout_seconds=settings.RINGSIDE_REPLY_TIMEOUT)
    except TimeoutError:
        raise attempt.overdue() from None


def _subject(submission: Submission) -> Recipe | Scorer | Guard:
    if submission.submission_type == SubmissionType.GUARD:
        return guard_of(submission)
    return scorer_of(submission) if submission.is_helper else recipe_of(submission)


def _tend(deployment: Deployment) -> None:
    if needs_tending(deployment):
        tend_server(deployment.name)
        deployment.refresh_from_db()
