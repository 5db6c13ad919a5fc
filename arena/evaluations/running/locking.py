from collections.abc import Iterator
from contextlib import contextmanager

from arena.core.database import write_transaction
from arena.evaluations.models import Setup


@contextmanager
def evaluations_lock() -> Iterator[None]:
    """A transaction in which nobody else changes the settings, adds a set or ends a run."""
    with write_transaction():
        Setup.objects.select_for_update().get_or_create(id=1)
        yield
