"""The models that the arena trained. Unlike other weights, they cannot be fetched again."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from django.db.models import Model
from django.utils import timezone

from arena.core.errors import Conflict
from arena.operations.backups.archive import TrainedModel
from arena.submissions.deployments import hosting
from arena.training.folders import model_name
from inference.artifacts.disk import files_in, remove_folder
from inference.artifacts.resolve import check_name
from inference.errors import PermanentError


def kept_models(tables: Mapping[str, type[Model]]) -> list[TrainedModel]:
    """Those that the database knows of, as yet without their files."""
    if (trainings := tables.get("training_training")) is None:
        return []
    rows = trainings._base_manager.filter(has_model=True).order_by("pk")
    found = []
    for kind, pk, repo in rows.values_list("kind", "pk", "submission__model_repo"):
        name = model_name(kind, pk)
        paths = {str(hosting.trained_folder() / name), repo} - {None}
        found.append(TrainedModel(name=name, paths=sorted(paths)))
    return found


def write_files(zipped: ZipFile, model: TrainedModel) -> None:
    """Uncompressed, since weights hardly shrink."""
    folder = hosting.trained_folder() / model.name
    for path in files_in(folder):
        name = path.relative_to(folder).as_posix()
        try:
            file = path.open("rb")
        except FileNotFoundError:  # It is being deleted, because no submission needs it.
            continue
        except OSError as error:
            raise Conflict(f"Cannot read {path}: {error.strerror}.") from None
        with file, zipped.open(ZipInfo(_member(model, name)), "w", force_zip64=True) as member:
            shutil.copyfileobj(file, member)
            model.files[name] = os.fstat(file.fileno()).st_mtime_ns


@contextmanager
def unpacked(zipped: ZipFile, models: list[TrainedModel]) -> Iterator[None]:
    """They take their places only if the block succeeds."""
    root = hosting.trained_folder()
    staging = root / ".restoring"
    needed = [model for model in models if not _is_in_place(zipped, model)]
    remove_folder(staging)
    try:
        for model in needed:
            root.mkdir(mode=0o700, exist_ok=True)
            _unpack(zipped, model, staging / model.name)
        yield
        for model in needed:
            if (folder := root / model.name).exists():  # Another database may still need it.
                folder.rename(root / f"{model.name}.until-{timezone.now():%Y%m%d-%H%M%S}")
            (staging / model.name).rename(folder)
    finally:
        remove_folder(staging)


def point_at_this_home(models: list[TrainedModel], tables: Mapping[str, type[Model]]) -> None:
    """Submissions and artifacts name a folder by its whole path."""
    submissions = tables["submissions_submission"]._base_manager
    artifacts = tables["submissions_artifact"]._base_manager
    for model in models:
        here = str(hosting.trained_folder() / model.name)
        users = submissions.filter(model_repo__in=model.paths)
        for pk, sent in list(users.values_list("pk", "sent")):
            submissions.filter(pk=pk).update(model_repo=here, sent=sent | {"model_repo": here})
        for pk, source in list(artifacts.values_list("pk", "source")):
            if source["repo"] in model.paths:
                artifacts.filter(pk=pk).update(source=source | {"repo": here})


def _member(model: TrainedModel, name: str) -> str:
    member = f"trained/{model.name}/{name}"
    try:
        check_name(member)
    except PermanentError:
        raise BadZipFile(f"{member!r} leads out of its folder") from None
    return member


def _is_in_place(zipped: ZipFile, model: TrainedModel) -> bool:
    """As after a move to another database in the same home."""
    folder = hosting.trained_folder() / model.name
    for name, changed_at in model.files.items():
        size, path = zipped.getinfo(_member(model, name)).file_size, folder / name
        found = path.stat() if path.is_file() else None
        if not found or (found.st_size, found.st_mtime_ns) != (size, changed_at):
            return False
    return True


def _unpack(zipped: ZipFile, model: TrainedModel, folder: Path) -> None:
    for name, changed_at in model.files.items():
        with zipped.open(_member(model, name)) as member:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(member, file)
        # A submission is pinned to its files' sizes and times.
        os.utime(path, ns=(changed_at, changed_at))
