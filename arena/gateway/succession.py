"""Changes of champion."""

from arena.gateway.champions import crown, current_reign
from arena.gateway.keys import approved_submissions
from arena.submissions.availability import battle_ready
from arena.submissions.lifecycle.roster import roster_lock


def fill_empty_seat() -> None:
    oldest = battle_ready().filter(pk__in=approved_submissions().values("pk")).first()
    if oldest and current_reign() is None:
        with roster_lock():
            if current_reign() is None:
                crown(oldest.pk, "It is the oldest running model.")
