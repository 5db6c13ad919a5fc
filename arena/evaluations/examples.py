"""The text behind a run's figures, also in AlpacaEval's forms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from arena.core.errors import Conflict
from arena.evaluations.models import Item, Kind, Prompt, Reply, Run
from ratings.formats import alpaca


@dataclass(frozen=True)
class Example:
    item: Item
    prompt: Prompt
    replies: list[str]
    baseline_replies: list[str]


def examples_of(run: Run, items: Sequence[Item]) -> list[Example]:
    """Of items that were loaded with their prompts. Those with no prompt have no example."""
    prompts = [item.prompt for item in items if item.prompt]
    ours, theirs = _replies(run.submission_id, prompts), _replies(run.baseline_id, prompts)
    if run.baseline_outputs:
        stored = run.baseline_outputs.outputs.filter(key__in=[prompt.key for prompt in prompts])
        texts = dict(stored.values_list("key", "text"))
        for prompt in prompts:
            ours[prompt.pk], theirs[prompt.pk] = ours[prompt.pk][:1], [texts[prompt.key]]
    return [
        Example(item, item.prompt, ours[item.prompt.pk], theirs[item.prompt.pk])
        for item in items
        if item.prompt
    ]


def is_public(run: Run) -> bool:
    """Whether visitors may read its prompts, and so the replies, which give the prompts away."""
    return run.prompt_set is None or run.prompt_set.public


def public_examples_of(run: Run, items: Sequence[Item]) -> list[Example]:
    examples = examples_of(run, items) if is_public(run) else []
    if run.baseline_outputs and not run.baseline_outputs.public:
        return [replace(example, baseline_replies=[]) for example in examples]
    return examples


def annotations_of(run: Run, items: Sequence[Item]) -> list[alpaca.Annotation]:
    """A prompt that the model never answered has no annotation; an unjudged one has a null."""
    return [
        alpaca.Annotation(
            instruction=_instruction(example),
            output_1=_joined(example.baseline_replies),
            output_2=_joined(example.replies),
            preference=example.item.result["preference"] if example.item.result else None,
            generator_1=run.baseline_name,
            generator_2=str(run.submission),
            annotator=run.scorer,
            dataset=example.prompt.category,
        )
        for example in examples_of(run, items)
        if example.replies
    ]


def export_run(run: Run, what: str) -> str:
    """`outputs` or `annotations`, as JSON, of the items done so far."""
    items = list(run.items.filter(done=True).select_related("prompt"))
    if what == "annotations" and run.kind == Kind.WIN_RATE:
        return alpaca.dump_annotations(annotations_of(run, items))
    if what == "outputs" and run.prompt_set:
        return alpaca.dump_outputs(
            alpaca.Output(
                _instruction(each), _joined(each.replies), str(run.submission), each.prompt.category
            )
            for each in examples_of(run, items)
            if each.replies
        )
    raise Conflict(f"This kind of evaluation has no {what}.")


def _replies(submission_id: int | None, prompts: Sequence[Prompt]) -> dict[int, list[str]]:
    texts = defaultdict(list)
    rows = Reply.objects.filter(submission=submission_id, prompt__in=prompts)
    for prompt_id, text in rows.values_list("prompt", "text"):
        texts[prompt_id].append(text)
    return texts


def _instruction(example: Example) -> str:
    return _joined(example.prompt.turns[: len(example.replies)])


def _joined(texts: Sequence[str]) -> str:
    return "\n\n".join(texts)
