"""The site's settings, in a throwaway home."""

import atexit
import os
import shutil
import tempfile

_HOME = tempfile.mkdtemp(prefix="ringside-tests-")
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)

# Whatever arena the developer's shell points at stays untouched.
for _name in [name for name in os.environ if name.startswith("RINGSIDE_")]:
    if not _name.startswith("RINGSIDE_TEST_"):
        del os.environ[_name]
os.environ["RINGSIDE_HOME"] = _HOME
os.environ["RINGSIDE_DATABASE_URL"] = os.environ.get("RINGSIDE_TEST_DATABASE_URL", "")
# Tests run side by side, and numerical threads that outnumber the cores slow each other down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from arena.settings import *  # noqa: E402, F403
from arena.settings import DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, unlike memory, locks between threads as it does in production.
    DATABASES["default"]["TEST"] = {"NAME": f"{_HOME}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
