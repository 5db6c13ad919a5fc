import pytest

from arena.battles.models import Character


@pytest.fixture
def no_characters(db):
    Character.objects.all().delete()
