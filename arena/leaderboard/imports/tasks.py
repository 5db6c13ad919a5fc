from arena.core.jobs import job
from arena.leaderboard.imports.importing import finish_imports
from arena.leaderboard.imports.voiding import finish_voiding


@job(queue="slow", every_seconds=10)
def run_imports() -> None:
    finish_voiding()
    finish_imports()
