"""Settings, one module for each subject. docs/reference/settings.md lists the variables."""

# ruff: noqa: F403
from arena.settings.accounts import *
from arena.settings.api import *
from arena.settings.battles import *
from arena.settings.database import *
from arena.settings.evaluations import *
from arena.settings.jobs import *
from arena.settings.leaderboard import *
from arena.settings.logs import *
from arena.settings.project import *
from arena.settings.security import *
from arena.settings.submissions import *
