from tests.arena.battles.fixtures import models  # noqa: F401
