"""From a queued training to a job that can run: its base, its room, and then its votes."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from arena.core.database import OUTAGES
from arena.core.encryption import UnreadableSecret
from arena.core.errors import Refusal
from arena.core.leases import Claim, LeaseLost, hold_lease
from arena.submissions.deployments import hosting
from arena.training import states
from arena.training.folders import base_folder, job_of, work_folder
from arena.training.models import OPEN, Kind, State, Training
from arena.training.room import demand_of
from arena.training.votes import pairs_for
from inference.artifacts.disk import files_in, writing_to
from inference.artifacts.fetch import fetch
from inference.artifacts.inspection.models import inspect_model
from inference.artifacts.model_info import ModelInfo
from inference.artifacts.resolve import resolve
from inference.artifacts.source import Source
from inference.errors import PermanentError, RetryableError
from inference.training.job import Options, Pair, Spec
from inference.training.launch import check_base
from inference.training.split import MIN_PAIRS, split_pairs

logger = logging.getLogger(__name__)

REPORT_SECONDS = 1.0


class Ended(Exception):
    """The training was cancelled while it was being prepared."""


def prepare_trainings() -> None:
    """Takes one thread of the slow queue at most, and none while a training waits or runs."""
    is_due = Q(retry_at=None) | Q(retry_at__lte=timezone.now())
    due = Training.objects.filter(is_due, state__in=OPEN).order_by("pk")
    if not (unprepared := [each.pk for each in due if job_of(each).read(Spec) is None]):
        return
    with hold_lease("preparing trainings") as turn:
        for pk in unprepared if turn else ():
            with hold_lease(f"training:{pk}") as claim:
                training = due.filter(pk=pk).first()
                if claim and training and job_of(training).read(Spec) is None:
                    _attempt(training, claim)


def _attempt(training: Training, claim: Claim) -> None:
    try:
        Preparation(training, claim).run()
    except Ended:
        states.request_sync()
    except (LeaseLost, *OUTAGES):
        raise
    except (PermanentError, UnreadableSecret, Refusal) as refusal:
        states.fail(training, str(refusal))
    except RetryableError as fault:
        states.put_off(training, str(fault), advice="start it again once that is mended")
    except Exception:
        logger.exception("Could not prepare %s.", training)
        states.put_off(training, "The arena could not prepare it", advice="see the worker's log")


class Preparation:
    """Safe to repeat from any point, also where a restored arena has none of the files."""

    def __init__(self, training: Training, claim: Claim) -> None:
        self._training = training
        self._claim = claim
        self._next_report = 0.0

    def run(self) -> None:
        training = self._training
        if not (training.base_info and base_folder(training).is_dir()):
            self._bring_base()
        if training.state == State.QUEUED:
            demand = demand_of(training, ModelInfo.model_validate(training.base_info))
            if not states.admit(training, demand):
                return
        # Only now, so that the voters' text does not lie in a file while the training waits.
        job = job_of(training)
        with writing_to(job.folder):
            job.create(self._spec(), self._pairs())
        states.request_sync()

    def _bring_base(self) -> None:
        training = self._training
        self._report("Checking the base and the votes.")
        source, info, token = self._describe_base()
        check_base(training.job_kind, info)
        demand_of(training, info)
        if len(first := list(islice(pairs_for(training.filters), MIN_PAIRS))) < MIN_PAIRS:
            split_pairs(first)  # It says how many are needed, before anything is downloaded.
        work_folder(training.pk).mkdir(mode=0o700, parents=True, exist_ok=True)
        if not base_folder(training).is_dir():
            fetching = work_folder(training.pk) / "fetching"
            _link_stored_files(source, fetching)
            if not all((fetching / file.name).exists() for file in source.files):
                fetch(source, fetching, token=token, progress=self._fetched)
            fetching.rename(base_folder(training))
        states.update(training, base_info=info.model_dump(mode="json"))

    def _describe_base(self) -> tuple[Source, ModelInfo, str | None]:
        """As a submission's is, so pickles and a repo's own code are refused or left behind."""
        if (base := self._training.base) and base.artifact:
            source = Source.model_validate(base.artifact.source)
            return source, base.artifact.model_info, base.hf_auth_token.reveal()
        try:
            source = resolve(repo := self._training.base_model, allow_folder=True)
        except PermanentError as refusal:
            if "hf_auth_token" not in str(refusal):
                raise
            raise PermanentError(
                f"The hub has no public model {repo}; check its spelling, or submit it with your"
                " token and give that submission's id."
            ) from None
        return source, inspect_model(source, task=None), None

    def _spec(self) -> Spec:
        training = self._training
        return Spec(
            kind=training.job_kind,
            base_folder=base_folder(training),
            options=Options(**training.options),
            niceness=settings.RINGSIDE_TRAINING_NICENESS,
        )

    def _pairs(self) -> Iterator[Pair]:
        """An adapter is served under its base's system prompt, so it learns under it."""
        training = self._training
        system = training.base.system_prompt if training.base and training.kind == Kind.DPO else ""
        for pair in pairs_for(training.filters):
            self._report("Reading the votes.")
            yield _under(system, pair) if system else pair

    def _fetched(self, done: int, total: int) -> None:
        self._report(f"Fetching the base: {done / max(total, 1):.0%}.")

    def _report(self, detail: str) -> None:
        if time.monotonic() < self._next_report:
            return
        self._next_report = time.monotonic() + REPORT_SECONDS
        self._claim.check()
        if not states.update(self._training, detail=detail):
            raise Ended


def _under(system: str, pair: Pair) -> Pair:
    """In one message, as many chat templates take no second one."""
    texts = [system, *(each["content"] for each in pair.prompt if each["role"] == "system")]
    rest = [each for each in pair.prompt if each["role"] != "system"]
    prompt = [{"role": "system", "content": "\n\n".join(texts)}, *rest]
    return pair.model_copy(update={"prompt": prompt})


def _link_stored_files(source: Source, folder: Path) -> None:
    """Links take no room on the disk, and outlast a teardown of the base."""
    store, key = hosting.store(), source.artifact_key()
    if not store.has(key):
        return
    stored = store.local_folder(key)
    for path in files_in(stored):
        target = folder / path.relative_to(stored)
        with suppress(OSError):  # Linked already, or on another disk and so to be fetched.
            target.parent.mkdir(parents=True, exist_ok=True)
            target.hardlink_to(path)
