"""One job, from its pairs to its model."""

import math
from dataclasses import asdict

import torch
from datasets import Dataset
from transformers import PrinterCallback, set_seed

from inference.artifacts.disk import remove_folder
from inference.engines.transformers.decoding.threads import ThreadGovernor, usable_threads
from inference.training.evaluation import evaluate
from inference.training.fitting.checkpoints import Recorder, diverged
from inference.training.fitting.encoding import Example, tokens_in
from inference.training.fitting.learners import DpoLearner, Learner, RewardLearner
from inference.training.job import Job, Result, Spec
from inference.training.plan import MOST_PARAMETERS_KEEPING_ACTIVATIONS, Plan, plan_for
from inference.training.split import Split


def train(job: Job, spec: Spec, split: Split) -> Result:
    governor = ThreadGovernor(spec.threads or usable_threads())
    set_seed(spec.options.seed)
    learner = RewardLearner(spec) if spec.kind == "reward" else DpoLearner(spec)
    learner.make_trainable()
    try:
        examples = [learner.encode(pair) for pair in split.training]
        held_out = [learner.encode(pair) for pair in split.held_out]
    finally:
        if learner.codec.template:
            learner.codec.template.close()
    longest = max(map(tokens_in, examples))
    plan = plan_for(
        spec.kind, spec.options, pairs=len(examples), longest=longest, whole=learner.is_whole
    )
    parameters = [each for each in learner.model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, plan.learning_rate, weight_decay=0, fused=True)
    recorder = Recorder(job, plan, optimizer, governor, spec.checkpoint_seconds)
    _fit(job, learner, examples, plan, optimizer, recorder)

    recorder.report(phase="evaluating")
    learner.finish()
    margins = []
    for example in held_out:
        governor.adjust()
        margins.append(learner.margin(example))
    if not all(map(math.isfinite, margins)):
        raise diverged(plan)

    recorder.report(phase="saving")
    remove_folder(job.unfinished_model)
    learner.save(job.unfinished_model)
    remove_folder(job.model)
    job.unfinished_model.rename(job.model)
    return Result(
        **asdict(evaluate(split.held_out, margins)),
        train_pairs=len(examples),
        held_out_pairs=len(held_out),
        unused_pairs=split.unused,
        voters_held_out=split.voters_held_out,
        epochs=plan.epochs,
        learning_rate=plan.learning_rate,
    )


def _fit(
    job: Job,
    learner: Learner,
    examples: list[Example],
    plan: Plan,
    optimizer: torch.optim.Optimizer,
    recorder: Recorder,
) -> None:
    """Takes the steps that are left. Nothing in them is random, so a restart changes nothing."""
    done = recorder.progress.step
    left = plan.order[done * plan.pairs_per_step :]
    config = learner.config_class(
        output_dir=str(job.folder),
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        per_device_train_batch_size=plan.pairs_at_once,
        gradient_accumulation_steps=plan.pairs_per_step // plan.pairs_at_once,
        activation_checkpointing=learner.num_parameters > MOST_PARAMETERS_KEEPING_ACTIVATIONS,
        use_cpu=learner.device.type == "cpu",
        bf16=learner.dtype == torch.bfloat16,
        fp16=learner.dtype == torch.float16,
        disable_dropout=True,
        max_length=None,
        remove_unused_columns=False,
        save_strategy="no",
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
        **learner.settings,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: plan.share_of_rate(done + step)
    )
    trainer = learner.make_trainer(
        args=config,
        train_dataset=Dataset.from_list([learner.placeholder | {"index": n} for n in left or [0]]),
        data_collator=lambda rows: learner.collate([examples[row["index"]] for row in rows]),
        optimizers=(optimizer, schedule),
        callbacks=[recorder],
    )
    trainer.remove_callback(PrinterCallback)
    if left:
        trainer.train()
