"""Tries each thing that an arena depends on, and says what to do about any that fails."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from django.conf import settings
from django.core import checks
from django.db import connection
from huggingface_hub import model_info

from arena.accounts.models import User
from arena.core.database import has_pending_migrations
from arena.core.encryption import SecretField
from arena.core.errors import cause_of
from arena.operations.demo import SMALL_MODEL
from arena.operations.heartbeats import queue_health
from arena.submissions.availability import battle_ready
from arena.submissions.deployments import hosting
from arena.submissions.models import ACTIVE, Submission
from inference.artifacts.disk import format_bytes

LOW_DISK_BYTES = 5 * 10**9
FULL_DISK_BYTES = 10**8
TIMEOUT_SECONDS = 5

Level = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    detail: str


class Concern(Exception):
    """The arena works, but not fully. Any other exception of a check is a failure."""


def diagnose() -> Iterator[Finding]:
    yield _run("Disk", _disk)
    yield (database := _run("Database", _database))
    if database.level == "ok":
        yield _run("Secret key", _secret_key)
        yield _run("Operators", _operators)
        yield _run("Jobs", _jobs)
        yield _run("Battles", _battles)
    yield _run("Broker", _broker)
    yield _run("Model files", _store)
    yield _run("Deployer", _deployer)
    yield _run("Engines", _engines)
    yield _run("Model hub", _hub)
    yield _run("Web", _web)


def _run(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except Concern as concern:
        return Finding(subject, "warning", str(concern))
    except Exception as error:  # Each service has its own, and one must not hide the other checks.
        return Finding(subject, "failed", cause_of(error) or type(error).__name__)


def _disk() -> str:
    free = shutil.disk_usage(settings.RINGSIDE_HOME).free
    summary = f"{format_bytes(free)} free in {settings.RINGSIDE_HOME}"
    if free < LOW_DISK_BYTES:
        advice = f"Only {summary}. Tear down retired submissions, or free some room."
        raise OSError(advice) if free < FULL_DISK_BYTES else Concern(advice)
    return summary


def _database() -> str:
    if has_pending_migrations():
        raise Concern(
            "It is new or out of date. `ringside serve` or `ringside migrate` sees to it."
        )
    return f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"


def _secret_key() -> str:
    names = [field.name for field in Submission._meta.fields if isinstance(field, SecretField)]
    for secrets in Submission.objects.filter(status__in=ACTIVE).values_list(*names):
        for secret in secrets:
            secret.reveal()
    return "It opens the secrets of every active submission."


def _operators() -> str:
    if count := User.objects.filter(is_staff=True, is_active=True).count():
        return str(count)
    raise Concern("There is none. Make one with `ringside token NAME --admin`.")


def _jobs() -> str:
    if silent := [each.queue for each in queue_health() if not each.is_working]:
        raise Concern(
            f"No {' or '.join(silent)} job ran in the last minute. Start `ringside serve`, "
            "or `ringside scheduler` and `ringside worker` with the same settings as this."
        )
    return "Both queues are working."


def _battles() -> str:
    if (count := battle_ready().count()) < 2:
        raise Concern(f"They need two models, and have {count}. See the dashboard at /operate/.")
    return f"{count} models are ready."


def _broker() -> str:
    if not settings.RINGSIDE_REDIS_URL:
        return "Embedded, for one machine."
    from redis import Redis

    timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
    with Redis.from_url(settings.RINGSIDE_REDIS_URL, **timeouts) as redis:
        return f"Redis {redis.info('server')['redis_version']}"


def _store() -> str:
    hosting.store().has("doctor")
    return settings.RINGSIDE_ARTIFACT_URL or "A folder on this machine."


def _deployer() -> str:
    return f"{settings.RINGSIDE_DEPLOYER}, with {len(hosting.deployer().running())} deployments"


def _engines() -> str:
    engines = hosting.engines()
    gpus = ", ".join(gpu.name for gpu in engines.machine.gpus)
    if engines.in_cluster:
        return f"From container images, on {len(engines.machine.gpus)} GPUs."
    if advice := engines.gpu_advice() or engines.llama_cpp.missing():
        raise Concern(advice)
    present = ", ".join(engine.name for engine in engines.all() if not engine.missing())
    return f"{present}; {format_bytes(engines.machine.memory_bytes)} for models; {gpus or 'no GPU'}"


def _hub() -> str:
    try:
        model_info(SMALL_MODEL, timeout=TIMEOUT_SECONDS, token=False)
    except Exception as error:
        raise Concern(
            f"It did not answer ({type(error).__name__}), so only folders and endpoints can be "
            "submitted. Check the network, any proxy, and HF_ENDPOINT."
        ) from None
    return "It answers."


def _web() -> str:
    if settings.DEBUG:
        raise Concern("RINGSIDE_DEBUG is on, which shows visitors the code and the settings.")
    if not settings.RINGSIDE_PUBLIC_URL.startswith("https://"):
        return "Plain HTTP. Behind an HTTPS proxy, set RINGSIDE_PUBLIC_URL."
    if not settings.RINGSIDE_TRUSTED_PROXIES:
        raise ValueError("Set RINGSIDE_TRUSTED_PROXIES, or every request is redirected for ever.")
    issues = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
    if concerns := [issue.msg for issue in issues if not issue.is_silenced()]:
        raise Concern(" ".join(concerns))
    return settings.RINGSIDE_PUBLIC_URL
