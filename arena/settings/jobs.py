"""Celery, and the Redis server that lets several machines share it."""

import ssl

from sqlalchemy import NullPool

from arena.settings import environment

RINGSIDE_REDIS_URL = environment.text("REDIS_URL")
if RINGSIDE_REDIS_URL and not RINGSIDE_REDIS_URL.startswith(("redis://", "rediss://")):
    raise environment.refuse("REDIS_URL", "a redis:// or rediss:// URL")

# Seconds without a sign of work after which `serve` restarts a role.
RINGSIDE_STALL_TIMEOUT = environment.number("STALL_TIMEOUT", 120.0)

RINGSIDE_BROKER_FILE = environment.home() / "broker.sqlite3"

CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object]
if RINGSIDE_REDIS_URL:
    environment.require_package("REDIS_URL", "redis")
    CELERY_BROKER_URL = RINGSIDE_REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 10}
    if RINGSIDE_REDIS_URL.startswith("rediss://"):
        # Left to itself, kombu accepts any certificate.
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
else:
    CELERY_BROKER_URL = f"sqla+sqlite:///{RINGSIDE_BROKER_FILE}"
    # Each use opens the file anew, and so finds the one that has replaced a damaged file.
    CELERY_BROKER_TRANSPORT_OPTIONS = {"poolclass": NullPool}

CELERY_TASK_DEFAULT_QUEUE = "quick"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# No job is acknowledged late, so this cancels none. Unset, Celery warns at each reconnection.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
