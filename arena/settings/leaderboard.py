import math

from arena.settings import environment


def _anchor() -> tuple[str, float] | None:
    if not environment.text("ANCHOR"):
        return None
    name, _, number = environment.text("ANCHOR").rpartition("=")
    try:
        rating = float(number)
    except ValueError:
        rating = math.nan
    if not name.strip() or not abs(rating) <= 100_000:
        raise environment.refuse("ANCHOR", "a submission id and its rating, like my-model_v1=1000")
    return name.strip(), rating


# `SUBMISSION_ID=RATING` shifts the leaderboard to put that model at that rating.
RINGSIDE_ANCHOR = _anchor()
