"""Follows a submission's stages through the API."""

from collections.abc import Iterator
from typing import Any

import click

from arena.cli.submissions.api_client import ApiClient, submission_route
from arena.cli.submissions.polling import poll
from arena.cli.terminal import one_line

POLL_SECONDS = 0.5
# A download is reported each time that it has gained this many percent.
PROGRESS_STEP = 10


class StageReport:
    """Turns successive readings of the stages into the lines that are new."""

    def __init__(self) -> None:
        self._logs: dict[tuple[int, str], str] = {}
        self._summaries: dict[tuple[int, str], str] = {}

    def new_lines(self, stage: dict[str, Any]) -> Iterator[str]:
        key = (stage["run"], stage["stage"])
        seen, log = self._logs.get(key, ""), stage["log"]
        last_line = seen[:-1].rpartition("\n")[2] + "\n"
        # The arena drops the start of a very long log.
        fresh = log[len(seen) :] if log.startswith(seen) else log.rpartition(last_line)[2]
        summary = _summary(stage)
        lines = [line for line in fresh.split("\n") if line]
        if summary != self._summaries.get(key):
            lines.append(summary)
        self._logs[key], self._summaries[key] = log, summary
        for line in lines:
            yield one_line(f"{stage['stage']:<17} {line}")


def follow(
    client: ApiClient, submission_id: str, *, err: bool, after_run: int = 0
) -> dict[str, Any]:
    """Prints the stages of later runs until none is left, and returns the submission."""

    def read() -> tuple[dict[str, Any], list[dict[str, Any]]]:
        # In this order, so that the last reading of the stages is complete.
        submission = client.get(submission_route(submission_id))
        return submission, list(client.rows(submission_route(submission_id, "logs")))

    report = StageReport()
    for submission, stages in poll(read, every_seconds=POLL_SECONDS):
        for stage in stages:
            if stage["run"] > after_run:
                for line in report.new_lines(stage):
                    click.echo(line, err=err)
        if submission["status"] != "pending" and not submission["is_tearing_down"]:
            break
    return submission


def wait_until_running(
    client: ApiClient, submission_id: str, *, after_run: int = 0
) -> dict[str, Any]:
    submission = follow(client, submission_id, err=True, after_run=after_run)
    if submission["status"] not in ("deployed", "protected"):
        outcome = f"{submission_id} is {submission['status']}. {submission['status_reason']}"
        raise click.ClickException(one_line(outcome))
    return submission


def _summary(stage: dict[str, Any]) -> str:
    state = stage["state"]
    if stage["finished_at"]:
        state += f" in {stage['duration_seconds']:.1f} s"
    elif total := stage["bytes_total"]:
        percent = 100 * (stage["bytes_done"] or 0) // total // PROGRESS_STEP * PROGRESS_STEP
        state += f", {percent}% of {total / 1e6:,.0f} MB"
    return f"{state}: {stage['detail']}" if stage["detail"] else state
