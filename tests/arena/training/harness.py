from django.db import transaction

from arena.submissions.models import Status
from arena.training import tasks
from arena.training.folders import job_of, model_folder, work_folder
from arena.training.models import State, Training
from arena.training.running.process import processes_of
from inference.deployers import supervisor
from inference.training.job import Result
from tests import taste
from tests.arena.battles.factories import make_battle, make_vote
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import write_model
from tests.inference.artifacts.models import adapter_files, write_folder
from tests.support import wait_for

GOOD = Result(
    accuracy=0.9,
    accuracy_error=0.04,
    length_baseline=0.55,
    beats_baseline=True,
    train_pairs=120,
    held_out_pairs=40,
    unused_pairs=0,
    voters_held_out=True,
    epochs=1,
    learning_rate=1e-4,
)
POOR = GOOD.model_copy(update={"accuracy": 0.5, "beats_baseline": False})


@transaction.atomic
def cast_votes(count):
    a, b = (make_submission(name, status=Status.INACTIVE) for name in ("warm", "cold"))
    for pair in taste.pairs(count):
        turn = [messages[0]["content"] for messages in (pair.prompt, pair.chosen, pair.rejected)]
        make_vote(a, b, battle=make_battle(a, b, turns=[turn]))


def tick(training):
    """Runs the periodic jobs once, with no pause before a retry."""
    Training.objects.update(retry_at=None)
    tasks.prepare.run()
    tasks.sync.run()
    training = Training.objects.get(pk=training.pk)
    if training.state == State.RUNNING and processes_of(training):
        wait_for(lambda: pid_of(training), "the process to start")
    return training


def pid_of(training):
    path = work_folder(training.pk) / supervisor.PID
    return path.exists() and int(path.read_text() or 0)


def finish(training, result=GOOD):
    job = job_of(training)
    if training.kind == "dpo":
        write_folder(job.model, adapter_files("a copy"))
    else:
        write_model(job.model, architectures=["BertForSequenceClassification"])
    job.write(result)
    return tick(training)


def leftovers(training):
    found = [path for path in (work_folder(training.pk), model_folder(training)) if path.exists()]
    return [*found, *processes_of(training), *filter(None, [training.placement])]
