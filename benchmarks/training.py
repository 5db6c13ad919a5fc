"""A reward model's accuracy on public pairs, beside "the longer reply wins". Not timed."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from huggingface_hub import snapshot_download

from inference.training.job import Job, Options, Pair, Result, Spec
from inference.training.launch import launch
from ratings.formats import Outcome, read_votes

BASE = "cross-encoder/ms-marco-MiniLM-L6-v2"
MODELS = (
    *("alpaca-7b-neft", "alpaca-farm-ppo-human", "falcon-40b-instruct"),
    *("minichat-3b", "phi-2", "phi-2-sft"),
)


def public_pairs(folder: Path) -> list[Pair]:
    """GPT-4 cast all these votes, so they name no voter."""
    pairs = []
    for model in MODELS:
        for vote in read_votes(folder / f"alpacaeval1-{model}-annotations.json.gz", text=True):
            if vote.outcome in (Outcome.A, Outcome.B):
                sides = [vote.conversation_a, vote.conversation_b]
                won, lost = sides if vote.outcome == Outcome.A else sides[::-1]
                *prompt, chosen, rejected = (each._asdict() for each in (*won, lost[-1]))
                if chosen != rejected and chosen["content"] and rejected["content"]:
                    pairs.append(Pair(prompt=prompt, chosen=[chosen], rejected=[rejected]))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1000, help="a sample of this many")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    if not (data := os.environ.get("RINGSIDE_TEST_DATA")):
        sys.exit("Set RINGSIDE_TEST_DATA to a folder with AlpacaEval's annotations.")
    pairs = public_pairs(Path(data))
    spec = Spec(
        kind="reward",
        base_folder=snapshot_download(
            BASE, allow_patterns=["*.json", "*.txt", "model.safetensors"]
        ),
        options=Options(epochs=options.epochs, max_tokens=options.max_tokens),
        niceness=0,
    )
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(folder))
        job.create(spec, Random(0).sample(pairs, min(options.pairs, len(pairs))))
        subprocess.run(launch(job, parent_pid=os.getpid()).command, check=True)
        result = job.read(Result)
    print(
        f"Of {len(pairs):,} pairs: {result.train_pairs:,} trained, {result.held_out_pairs} held out"
    )
    print(f"The reward model: {result.accuracy:.1%} ± {result.accuracy_error:.1%}")
    print(f"The longer reply wins: {result.length_baseline:.1%}")
    print("It beats the baseline." if result.beats_baseline else "It does not beat the baseline.")


if __name__ == "__main__":
    main()
