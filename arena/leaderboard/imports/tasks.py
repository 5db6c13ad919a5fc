from arena.core.jobs import job
from arena.leaderboard.imports.importing import finish_imports


@job(queue="slow", every_seconds=10)
def run_imports() -> None:
    finish_imports()
