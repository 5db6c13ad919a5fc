from arena.core.jobs import job
from arena.submissions.deployments import reconciler
from arena.submissions.deployments.supervisor import sync_deployment
from arena.submissions.lifecycle.webhooks import deliver_due
from arena.submissions.pipeline.runner import advance_submission


@job()
def advance(submission_pk: int) -> None:
    advance_submission(submission_pk)


@job()
def sync(deployment_name: str) -> None:
    sync_deployment(deployment_name)


@job()
def deliver() -> None:
    deliver_due()


@job(every_seconds=2)
def resume_work() -> None:
    reconciler.resume_work()


@job(every_seconds=3)
def check_deployments() -> None:
    reconciler.check_deployments()
