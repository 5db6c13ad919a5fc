"""The deploy, wait-until-ready and stress-check stages."""

import asyncio
import time

from django.conf import settings
from django.utils import timezone

from arena.submissions.availability import healthy_submissions
from arena.submissions.deployments.adapters import adapter_client, adapters_differ
from arena.submissions.deployments.capacity import (
    check_room_beside_helpers,
    demand_of,
    place_in_line,
    why_adapter_must_wait,
)
from arena.submissions.deployments.states import join_deployment
from arena.submissions.deployments.supervisor import needs_sync, sync_deployment
from arena.submissions.lifecycle.roster import dependencies_of
from arena.submissions.models import (
    PLACED,
    Artifact,
    Deployment,
    DeploymentState,
    Submission,
    SubmissionType,
)
from arena.submissions.pipeline.stage import Attempt, Done, StageResult, Wait
from arena.submissions.recipes import guard_of, recipe_of, scorer_of, with_servers
from inference.artifacts.disk import format_bytes
from inference.chat.recipes import Guard, Recipe, Scorer
from inference.engines.capacity import Placement
from inference.errors import ModelError, PermanentError, RetryableError
from inference.measuring.stress import StressCheck, stress_check


def deploy(attempt: Attempt) -> StageResult:
    submission = attempt.submission
    # First, or it might take the room that its own helper needs.
    if pending := dependencies_of(submission).exclude(deployment__state__in=PLACED).first():
        return Wait(f"Waiting for {pending} to be deployed.", seconds=5)
    artifact = attempt.artifact
    demand = demand_of(artifact, submission.engine)
    check_room_beside_helpers(submission, artifact.whole_model, demand)
    with attempt.locked():
        if artifact.base and (reason := why_adapter_must_wait(artifact, submission.engine)):
            return Wait(reason, seconds=5)
        deployment = join_deployment(submission, artifact.whole_model)
    if deployment.state == DeploymentState.STOPPING:
        return Wait("Waiting for an earlier deployment of this model to stop.", seconds=2)
    if deployment.state not in PLACED:
        memory = format_bytes(demand.gpu_bytes or demand.memory_bytes)
        number = place_in_line(deployment)
        return Wait(f"Waiting for {memory} of memory, number {number} in line.", seconds=15)
    attempt.update_submission(gpu_counts=Placement.model_validate(deployment.placement).gpu_counts)
    if others := deployment.submissions.exclude(pk=submission.pk).count():
        attempt.log(f"Sharing a {submission.engine} deployment with {others} more.")
    else:
        attempt.log(f"Starting a {submission.engine} deployment.")
    _catch_up(deployment, artifact)
    return Done()


def wait_until_ready(attempt: Attempt) -> StageResult:
    """Holds no thread while the model loads: `mark_ready` wakes it."""
    deployment = Deployment.objects.get(submissions=attempt.submission)
    _catch_up(deployment, attempt.artifact)
    if deployment.state == DeploymentState.READY and _is_loaded(attempt.artifact, deployment):
        attempt.log("The deployment is ready.")
        return Done()
    # From the deployment's latest start, so that the time the arena was down does not count.
    waited = timezone.now() - max(filter(None, [attempt.row.started_at, deployment.started_at]))
    if waited.total_seconds() > attempt.stage.deadline_seconds:
        cause = deployment.detail.removesuffix(".") or "it was still loading"
        raise PermanentError(
            f"The deployment was not ready after {attempt.stage.deadline_seconds:g} seconds"
            f" ({cause}); submit a smaller model, or ask an operator."
        )
    return Wait(f"Waiting for the model to load. {deployment.detail}".strip(), seconds=5)


def check_under_stress(attempt: Attempt) -> StageResult:
    submission = with_servers(Submission.objects.all()).get(pk=attempt.submission.pk)
    if absent := dependencies_of(submission).exclude(pk__in=healthy_submissions()).first():
        return Wait(f"Waiting for {absent} to be ready.", seconds=5)
    try:
        subject = _subject(submission)
    except ModelError:
        return Wait("Waiting for the deployment to restart.", seconds=5)
    started = time.monotonic()
    result = asyncio.run(_stress(attempt, subject))
    attempt.update_submission(stress_check=result.as_dict())
    for warning in result.warnings:
        attempt.log(warning)
    for error in result.errors:
        attempt.log(f"A request failed: {error}")
    if not result.failed:
        attempt.log(f"{result.requests} requests, {result.as_dict()['mean']:.2f} s on average.")
        return Done()
    cause = result.errors[0].removesuffix(".")
    verdict = f"{result.failed} of {result.requests} test requests failed ({cause})"
    if result.never_answers:
        raise PermanentError(f"{verdict}.")
    patience = min(settings.RINGSIDE_REPLY_TIMEOUT, settings.RINGSIDE_SILENCE_TIMEOUT)
    if not result.latencies and time.monotonic() - started >= patience:
        raise PermanentError(f"{verdict}; make it answer sooner, or lower max_output_tokens.")
    raise RetryableError(f"{verdict}.")


async def _stress(attempt: Attempt, subject: Recipe | Scorer | Guard) -> StressCheck:
    try:
        async with asyncio.timeout(attempt.remaining_seconds):
            return await stress_check(
                subject,
                timeout_seconds=settings.RINGSIDE_REPLY_TIMEOUT,
                stall_seconds=settings.RINGSIDE_SILENCE_TIMEOUT,
            )
    except TimeoutError:
        raise attempt.overdue() from None


def _subject(submission: Submission) -> Recipe | Scorer | Guard:
    if submission.submission_type == SubmissionType.GUARD:
        return guard_of(submission)
    return scorer_of(submission) if submission.is_helper else recipe_of(submission)


def _is_loaded(artifact: Artifact, deployment: Deployment) -> bool:
    return not artifact.base or artifact.adapter_name in adapter_client(deployment).loaded()


def _catch_up(deployment: Deployment, artifact: Artifact) -> None:
    if needs_sync(deployment) or (artifact.base and adapters_differ(deployment)):
        sync_deployment(deployment.name)
        deployment.refresh_from_db()
