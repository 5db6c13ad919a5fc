import os
import sys
from typing import TYPE_CHECKING

import click
from django.db import DatabaseError, close_old_connections

from arena.cli.serving.listening import address_options
from arena.cli.serving.serve import claim_arena, public_url, run_arena
from arena.cli.site import is_set
from arena.core.errors import Refusal

if TYPE_CHECKING:
    from arena.submissions.models import Submission

# A download is reported each time that it has gained this share.
PROGRESS_STEP = 0.2


@click.command()
@address_options
def demo(host: str, port: int) -> None:
    """Run the whole arena, with small real models."""
    if not is_set("RINGSIDE_LOG_LEVEL"):
        # The progress report says what the log would.
        os.environ["RINGSIDE_LOG_LEVEL"] = "warning"
    with claim_arena(host, port) as listener:
        from arena.operations.demo import (
            add_weak_model,
            advance_demo,
            curl_line,
            demo_key,
            demo_password,
            set_up_demo,
        )
        from arena.submissions.deployments import hosting

        operator = set_up_demo()
        url = public_url(listener)
        password = demo_password(operator)
        click.echo(f"Ringside is at {url}\nVoting needs no account.")
        click.echo(
            f"To submit models or operate, sign in at {url}/accounts/login/ as {operator} "
            + (f"with the password {password}" if password else "with your own password.")
        )
        if key := demo_key(operator):
            click.echo(
                f"Products call {url}/v1 as they would OpenAI, with the key {key}\n"
                f"Once a model is deployed, try:\n  {curl_line(url, key)}"
            )
        if advice := hosting.engines().gpu_advice():
            click.secho(advice, fg="yellow", err=True)
        sys.stdout.flush()
        report = ProgressReport(url)
        is_set_up = has_weak_model = False

        def tick() -> None:
            nonlocal is_set_up, has_weak_model
            try:
                is_set_up = is_set_up or advance_demo(operator)
                has_weak_model = has_weak_model or add_weak_model(operator)
                report.update()
            except (DatabaseError, Refusal):
                # The supervisor has to outlive a database that is briefly away.
                close_old_connections()

        run_arena(listener, on_tick=tick)


class ProgressReport:
    """Prints a line whenever a pending submission gets further, and when battles can start."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._last_lines: dict[int, str] = {}
        self._battles_are_open = False

    def update(self) -> None:
        from django.db.models import Q

        from arena.submissions.availability import battle_ready
        from arena.submissions.models import Status, Submission

        watched = Q(status=Status.PENDING) | Q(pk__in=self._last_lines)
        for submission in Submission.objects.filter(watched).order_by("pk"):
            self._report(submission, is_pending=submission.status == Status.PENDING)
        if not self._battles_are_open and battle_ready().count() >= 2:
            self._battles_are_open = True
            click.secho(f"Battles are open at {self._url}", bold=True, err=True)

    def _report(self, submission: "Submission", *, is_pending: bool) -> None:
        line = _stage_of(submission) if is_pending else _outcome_of(submission)
        if line != self._last_lines.pop(submission.pk, None):
            click.echo(f"  {submission.submission_id:32}  {line}", err=True)
        if is_pending:
            self._last_lines[submission.pk] = line


def _stage_of(submission: "Submission") -> str:
    stage = submission.stage_runs.filter(run=submission.run).last()
    if stage is None:
        return "queued"
    name = stage.stage.replace("_", " ")
    if stage.state == "waiting" and stage.detail:
        return f"{name}: {stage.detail}"
    if not stage.bytes_total:
        return name
    steps = int((stage.bytes_done or 0) / stage.bytes_total / PROGRESS_STEP)
    return f"{name}: {steps * PROGRESS_STEP:.0%} of {stage.bytes_total / 1e6:,.0f} MB"


def _outcome_of(submission: "Submission") -> str:
    failed = submission.status == "failed"
    return f"failed: {submission.status_reason}" if failed else submission.status
