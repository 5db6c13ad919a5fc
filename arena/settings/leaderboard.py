from arena.settings import environment
from ratings.anchor import parse_anchor


def _anchor() -> tuple[str, float] | None:
    text = environment.text("ANCHOR")
    try:
        return parse_anchor(text, furthest=100_000) if text else None
    except ValueError:
        expected = "a submission id and its rating, like my-model_v1=1000"
        raise environment.refuse("ANCHOR", expected) from None


# `SUBMISSION_ID=RATING` shifts the leaderboard to put that model at that rating.
RINGSIDE_ANCHOR = _anchor()
