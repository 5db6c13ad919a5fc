from arena.core.jobs import job
from arena.studies.making.preparing import open_prepared_studies


@job(every_seconds=2)
def open_studies() -> None:
    open_prepared_studies()
