from arena.evaluations.models.material import Output, OutputSet, Prompt, PromptSet
from arena.evaluations.models.runs import OPEN, Item, Kind, Reply, Run, State, Verdict
from arena.evaluations.models.setup import MAX_SAMPLE_SIZE, Judge, Setup

__all__ = [
    "MAX_SAMPLE_SIZE",
    "OPEN",
    "Item",
    "Judge",
    "Kind",
    "Output",
    "OutputSet",
    "Prompt",
    "PromptSet",
    "Reply",
    "Run",
    "Setup",
    "State",
    "Verdict",
]
