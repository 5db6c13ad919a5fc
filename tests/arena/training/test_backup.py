"""Trained models cannot be fetched again, so a backup carries them."""

import shutil
import sqlite3
from contextlib import closing
from zipfile import BadZipFile, ZipFile

import pytest
from click.testing import CliRunner
from django.apps import apps

from arena.cli import main
from arena.operations.backups import trained_models
from arena.operations.backups.archive import Manifest, TrainedModel
from arena.submissions.deployments import hosting
from arena.submissions.intake.creation import resubmit
from arena.training import outcomes
from arena.training.folders import model_folder
from tests.arena.submissions.harness import fresh
from tests.arena.training.harness import POOR, finish
from tests.site import Site


@pytest.fixture
def backup(tmp_path):
    def run():
        result = CliRunner().invoke(main, ["backup", str(tmp_path / "arena.zip")])
        assert result.exit_code == 0, result.output
        return tmp_path / "arena.zip", result.stderr

    return run


def put_back(path):
    """What a restore does beside filling the tables."""
    with ZipFile(path) as zipped:
        models = Manifest.model_validate_json(zipped.read("manifest.json")).trained
        with trained_models.unpacked(zipped, models):
            tables = {model._meta.db_table: model for model in apps.get_models()}
            trained_models.point_at_this_home(models, tables)


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_restore_brings_the_models_into_another_home(train, backup, tmp_path):
    deployed, kept = model_folder(finish(train())), model_folder(finish(train(), POOR))
    site = Site(tmp_path / "other")
    site.run("restore", backup()[0])
    root = (site.home / "trained").resolve()
    restored = {folder.name: contents(folder) for folder in root.iterdir()}
    assert restored == {folder.name: contents(folder) for folder in (deployed, kept)}
    with closing(sqlite3.connect(site.home / "ringside.sqlite3")) as database:
        repos = database.execute("SELECT model_repo FROM submissions_submission").fetchall()
    assert (str(root / deployed.name),) in repos


def test_their_submissions_run_in_another_home(
    train, submit, base, backup, workers, deployer, home, settings
):
    parent = submit({"model_repo": str(base)})
    made = [finish(train()).submission, finish(train("dpo", parent)).submission]
    workers.drain()
    path, _ = backup()
    shutil.rmtree(home)
    settings.RINGSIDE_HOME = home.with_name("other")
    settings.RINGSIDE_HOME.mkdir()
    hosting.store.cache_clear()
    deployer.servers.clear()

    put_back(path)
    outcomes.discard_unused_models()
    workers.settle()
    made += [resubmit(fresh(each), {}, actor=None) for each in made]
    workers.settle()
    for submission in map(fresh, made):
        assert (submission.status, submission.status_reason) == ("deployed", "")
        assert hosting.store().has(submission.artifact.key)
    assert [each.version for each in made] == [1, 1, 2, 2]


def test_a_folder_that_differs_is_set_aside_and_a_missing_one_is_named(train, backup):
    folder = model_folder(finish(train()))
    (path, said), before = backup(), contents(folder)
    put_back(path)
    assert (list(folder.parent.iterdir()), "lacks" in said) == ([folder], False)
    (folder / "config.json").write_text("Another arena's")
    put_back(path)
    [aside] = set(folder.parent.iterdir()) - {folder}
    assert (contents(folder), (aside / "config.json").read_text()) == (before, "Another arena's")
    shutil.rmtree(folder)
    assert f"lacks these trained models: {folder.name}." in backup()[1]


@pytest.mark.parametrize("name", ["../../../out", "/out", "..\\out"])
def test_no_file_of_a_backup_leaves_its_folder(home, tmp_path, name):
    home.mkdir()
    model = TrainedModel(name="reward-1", paths=[], files={"config.json": 0, name: 0})
    with ZipFile(tmp_path / "arena.zip", "w") as zipped:
        for each in model.files:
            zipped.writestr(f"trained/reward-1/{each}", "{}")
        with pytest.raises(BadZipFile, match="leads out"), trained_models.unpacked(zipped, [model]):
            pass
    assert {path.name for path in tmp_path.rglob("*")} == {"arena.zip", "home", "trained"}
    with pytest.raises(ValueError, match="pattern"):
        TrainedModel(name=name, paths=[])
