"""Making a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.core.files.uploadedfile import UploadedFile

from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput
from arena.core.rate_limits import enforce_rate_limit
from arena.evaluations.configuration import JUDGE_TYPES
from arena.evaluations.models import Judge, OutputSet, PromptSet
from arena.evaluations.running.plans import current_setup
from arena.evaluations.sets.library import add_unlisted_prompts
from arena.studies.making import files
from arena.studies.making.preparing import open_study, queue_replies, store_answers
from arena.studies.models import Candidate, Study
from arena.submissions.lookup import may_manage, submitted
from arena.submissions.models import ACTIVE, Submission

ARENA_JUDGE = "arena"
USUAL_REASONS = ("More accurate", "Follows the prompt", "Clearer", "Better length", "Better tone")
MAX_BODY_BYTES = 64 * 2**20
MAX_REASONS = 9
MAX_REASON_CHARACTERS = 40
MAX_RUBRIC_CHARACTERS = 4000
MAX_VOTES_PER_PAIR = 1000
MAX_STUDIES_PER_DEVELOPER = 50
DEVELOPERS_RATE = "60/hour"


@dataclass(frozen=True)
class Draft:
    """With neither `prompts` nor `prompt_set`, the prompts are those of the first outputs file.

    `judge` is a submission's id or ARENA_JUDGE. `partial` accepts outputs that do not match.
    """

    name: str
    prompts: UploadedFile | None = None
    prompt_set: PromptSet | None = None
    outputs: Sequence[UploadedFile] = ()
    output_sets: Sequence[OutputSet] = ()
    submissions: Sequence[Submission] = ()
    question: str = ""
    reasons: Sequence[str] = USUAL_REASONS
    votes_per_pair: int | None = None
    judge: str = ""
    rubric: str = ""
    partial: bool = False


def create_study(draft: Draft, *, actor: User) -> Study:
    """Nothing is stored unless all of it is sound."""
    if faults := dict(_faults(draft, actor)):
        raise InvalidInput(faults)
    if not actor.is_operator:
        enforce_rate_limit("new studies", actor.pk, DEVELOPERS_RATE)
        if actor.studies.count() >= MAX_STUDIES_PER_DEVELOPER:
            raise Conflict(f"You have {MAX_STUDIES_PER_DEVELOPER} studies. Delete one first.")
    outputs = _matched_outputs(draft)
    with write_transaction():
        study = Study.objects.create(
            name=draft.name,
            owner=actor,
            prompt_set=draft.prompt_set or add_unlisted_prompts(outputs.prompts.rows),
            question=draft.question,
            reasons=list(dict.fromkeys(draft.reasons)),
            votes_per_pair=draft.votes_per_pair,
            judge=_judge(draft, actor),
            rubric=draft.rubric,
        )
        stored = [Candidate(name=name) for name in outputs.by_model]
        live = [Candidate(name=each.submission_id, submission=each) for each in draft.submissions]
        for place, candidate in enumerate([*stored, *live]):
            candidate.study, candidate.place = study, place
        Candidate.objects.bulk_create([*stored, *live])
        store_answers(study, stored, outputs)
        for candidate in live:
            queue_replies(candidate)
        if not live:
            open_study(study)
        record_action(actor, "create study", target=study)
    return study


def _faults(draft: Draft, actor: User) -> Iterator[tuple[str, str]]:
    if draft.prompts and draft.prompt_set:
        yield "prompt_set", "Choose either a file of prompts or a prompt set."
    elif not (draft.prompts or draft.prompt_set or draft.outputs):
        yield "prompt_set", "Choose a prompt set, or send a file of prompts."
    if not actor.is_operator:
        if draft.prompt_set and not draft.prompt_set.public:
            yield "prompt_set", "Only operators can use a private set."
        if not all(each.public for each in draft.output_sets):
            yield "output_sets", "Only operators can use a private set."
    for fault in filter(None, (_fault_of(each, actor) for each in draft.submissions)):
        yield "submissions", fault
    if len(draft.reasons) > MAX_REASONS or any(
        len(r) > MAX_REASON_CHARACTERS for r in draft.reasons
    ):
        yield "reasons", f"Give up to {MAX_REASONS}, of {MAX_REASON_CHARACTERS} characters each."
    if draft.rubric and not draft.judge:
        yield "rubric", "A rubric is for a judge; choose one."


def _fault_of(submission: Submission, actor: User) -> str:
    if not may_manage(actor, submission):
        return f"{submission} is not yours."
    if submission.is_helper:
        return f"{submission} writes no replies."
    if submission.status not in ACTIVE:
        return f"{submission} is {submission.status}; activate it first."
    return ""


def _matched_outputs(draft: Draft) -> files.Outputs:
    if draft.prompt_set:
        prompts = files.prompts_of_set(draft.prompt_set)
    else:
        prompts = files.prompts_of_file(
            draft.prompts or draft.outputs[0], from_outputs=not draft.prompts
        )
    outputs = files.Outputs(prompts)
    for upload in draft.outputs:
        outputs.add_file(upload)
    for stored in draft.output_sets:
        outputs.add_set(stored)
    if fault := _fault_of_models(draft, outputs):
        where = "outputs" if draft.outputs else "output_sets" if draft.output_sets else ""
        raise InvalidInput({where or "submissions": fault})
    return outputs


def _fault_of_models(draft: Draft, outputs: files.Outputs) -> str | list[str]:
    names = [*outputs.by_model, *(each.submission_id for each in draft.submissions)]
    if len(names) < 2:
        return "A study needs two or more models with different names."
    if len(names) > files.MAX_MODELS or len(names) * len(outputs.prompts.rows) > files.MAX_ANSWERS:
        return f"A study holds at most {files.MAX_MODELS} models and {files.MAX_ANSWERS:,} answers."
    if twice := [name for name in names if names.count(name) > 1]:
        return f"Two of the models are called {twice[0]}."
    if not all(outputs.by_model.values()):
        return outputs.mismatches()
    if not draft.partial and (mismatches := outputs.mismatches()):
        return [*mismatches, "Mend these rows, or allow a partial study, which does without them."]
    return ""


def _judge(draft: Draft, actor: User) -> Judge | None:
    if not draft.judge:
        return None
    if draft.judge == ARENA_JUDGE:
        if not actor.is_operator:
            raise InvalidInput({"judge": "Only operators can use the arena's judge."})
        if (judge := current_setup().judge) is None:
            raise InvalidInput({"judge": "The arena has no judge; set one under Evaluations."})
    else:
        fit = submitted().filter(status__in=ACTIVE, submission_type__in=JUDGE_TYPES)
        chosen = fit.filter(submission_id=draft.judge).first()
        if chosen is None or not may_manage(actor, chosen):
            raise InvalidInput({"judge": "Choose a running model of yours that is not a blend."})
        identity = f"submission {chosen.pk}"
        judge = Judge.objects.get_or_create(identity=identity, submission=chosen)[0]
    if judge.is_reward_model and draft.rubric:
        raise InvalidInput({"rubric": "This judge is a reward model, which reads no rubric."})
    return judge
