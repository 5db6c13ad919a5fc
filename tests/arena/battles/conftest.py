from tests.arena.battles.fixtures import models, server  # noqa: F401
