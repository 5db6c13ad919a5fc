from arena.core.jobs import job
from arena.submissions.deployments import reconciler
from arena.submissions.deployments.tending import tend_server
from arena.submissions.lifecycle.webhooks import deliver_due
from arena.submissions.pipeline.runner import advance_submission


@job()
def advance(submission_pk: int) -> None:
    advance_submission(submission_pk)


@job()
def tend(server_name: str) -> None:
    tend_server(server_name)


@job()
def deliver() -> None:
    deliver_due()


@job(every_seconds=2)
def resume_work() -> None:
    reconciler.resume_work()


@job(every_seconds=3)
def check_servers() -> None:
    reconciler.check_servers()
