from datetime import timedelta

import pytest
from django.utils import timezone

from arena.celery import app
from arena.leaderboard.models import Rebuild
from arena.leaderboard.tasks import check_packed_votes, rebuild


@pytest.mark.parametrize(("hours_ago", "requests"), [(23, 0), (25, 1)])
def test_a_rebuild_is_due_a_day_after_the_last_whenever_the_site_started(db, hours_ago, requests):
    assert app.conf.beat_schedule[check_packed_votes.name]["schedule"] == 600
    check_packed_votes()
    rebuild()
    assert Rebuild.objects.update(requested_at=timezone.now() - timedelta(hours=hours_ago)) == 1
    check_packed_votes()
    check_packed_votes()
    assert Rebuild.objects.filter(finished_at=None).count() == requests
