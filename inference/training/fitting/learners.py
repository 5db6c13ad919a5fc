"""The two things that can be trained: a reward model, and an adapter by DPO."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D
from trl import DPOConfig, DPOTrainer, RewardConfig, RewardTrainer
from trl.trainer import dpo_trainer, reward_trainer

from inference.artifacts.inspection.adapters import IN_BLOCK
from inference.engines.transformers.text.codec import TextCodec
from inference.engines.transformers.weights import loading
from inference.training.fitting.encoding import Example, dpo_example, reward_example
from inference.training.job import Pair, Spec
from inference.training.plan import LORA_RANK, trains_whole

# These choose among experts, and no engine adapts them.
ROUTERS = {"gate", "router", "shared_expert_gate"}


class Learner(ABC):
    trainer_class: ClassVar[type]
    config_class: ClassVar[type]
    settings: ClassVar[dict[str, Any]]
    # The least that TRL takes for a row. The tokens reach it through `collate`.
    placeholder: ClassVar[dict[str, Any]]

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.device = loading.choose_device("auto")
        on_gpu = self.device.type == "cuda"
        self.dtype = loading.choose_dtype("auto" if on_gpu else "float32", self.device)
        self.model = self.load_base()
        self.codec = TextCodec(tokenizer := loading.load_tokenizer(spec.base_folder))
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
        self.pad_id = tokenizer.pad_token_id
        self.limit = min(
            spec.options.max_tokens, loading.context_length(self.model), tokenizer.model_max_length
        )
        self.num_parameters = self.model.num_parameters()
        self.is_whole = trains_whole(spec.kind, self.num_parameters)

    @abstractmethod
    def load_base(self) -> PreTrainedModel: ...

    @abstractmethod
    def make_trainable(self) -> None: ...

    @abstractmethod
    def encode(self, pair: Pair) -> Example: ...

    @abstractmethod
    def collate(self, examples: list[Example]) -> dict[str, torch.Tensor]:
        """The chosen replies, and then the rejected ones."""

    @abstractmethod
    def scores(self, batch: dict[str, torch.Tensor]) -> torch.Tensor: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def make_trainer(self, **arguments: Any) -> Any:
        tokenizer = self.codec.tokenizer
        return self.trainer_class(model=self.model, processing_class=tokenizer, **arguments)

    def finish(self) -> None:
        """Makes the model the one that will be served."""
        self.model.eval()

    @torch.no_grad()
    def margin(self, example: Example) -> float:
        batch = {name: value.to(self.device) for name, value in self.collate([example]).items()}
        chosen, rejected = self.scores(batch).tolist()
        return chosen - rejected

    def add_lora(self, task_type: str) -> None:
        layers = {
            name.rpartition(".")[2]: layer
            for name, layer in self.model.named_modules()
            if isinstance(layer, torch.nn.Linear | Conv1D) and IN_BLOCK.search(name)
        }
        config = LoraConfig(
            task_type=task_type,
            r=LORA_RANK,
            lora_alpha=2 * LORA_RANK,
            target_modules=sorted(layers.keys() - ROUTERS),
            fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
        )
        self.model = get_peft_model(self.model, config)
        for parameter in self.model.parameters():
            if parameter.requires_grad:  # Small steps would be lost in 16 bits.
                parameter.data = parameter.data.float()


class RewardLearner(Learner):
    trainer_class, config_class = RewardTrainer, RewardConfig
    settings: ClassVar = {"center_rewards_coefficient": 0.001}
    placeholder: ClassVar = {"chosen_ids": [0], "rejected_ids": [0]}

    def load_base(self) -> PreTrainedModel:
        folder = self.spec.base_folder
        return loading.load_model(folder, "classify", self.dtype, self.device, as_reward_base=True)

    def make_trainable(self) -> None:
        if self.is_whole:
            self.model.float().requires_grad_(True)
        else:
            self.add_lora("SEQ_CLS")

    def encode(self, pair: Pair) -> Example:
        return reward_example(self.codec, pair, self.limit)

    def collate(self, examples: list[Example]) -> dict[str, torch.Tensor]:
        batch = reward_trainer.DataCollatorForPreference(self.pad_id)(_as_lists(examples))
        if "chosen_types" in examples[0]:  # They tell an encoder where the reply begins.
            types = [each[f"{side}_types"] for side in ("chosen", "rejected") for each in examples]
            rows = [torch.from_numpy(row).long() for row in types]
            batch["token_type_ids"] = pad_sequence(rows, batch_first=True)
        return batch

    def scores(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.model(**batch).logits[:, 0].float()

    def finish(self) -> None:
        if not self.is_whole:
            self.model = self.model.merge_and_unload().to(self.dtype)
        super().finish()

    def save(self, folder: Path) -> None:
        self.model.config.update({"id2label": {0: "reward"}, "label2id": {"reward": 0}})
        self.model.save_pretrained(folder)
        # A fresh one, as the codec has changed its own. The server cuts inputs to this length.
        tokenizer = loading.load_tokenizer(self.spec.base_folder)
        tokenizer.model_max_length = self.limit
        tokenizer.save_pretrained(folder)


class DpoLearner(Learner):
    trainer_class, config_class = DPOTrainer, DPOConfig
    # Other models wrote the replies. DPO alone can make both less likely, so the chosen one is
    # also learnt as it stands (Pang et al., 2024, "Iterative Reasoning Preference Optimization").
    settings: ClassVar = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1.0, 1.0], "beta": 0.1}
    placeholder: ClassVar = {"prompt": "a\n", "chosen": "a", "rejected": "a"}

    def load_base(self) -> PreTrainedModel:
        return loading.load_model(self.spec.base_folder, "generate", self.dtype, self.device)

    def make_trainable(self) -> None:
        self.add_lora("CAUSAL_LM")

    def make_trainer(self, **arguments: Any) -> Any:
        trainer = super().make_trainer(**arguments)
        # TRL compares with a copy of the adapter, which after a restart is no longer the base.
        self.model.delete_adapter("ref")
        return trainer

    def encode(self, pair: Pair) -> Example:
        return dpo_example(self.codec, pair, self.limit)

    def collate(self, examples: list[Example]) -> dict[str, torch.Tensor]:
        return dpo_trainer.DataCollatorForPreference(self.pad_id)(_as_lists(examples))

    def scores(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """DPO's implicit reward: how much likelier the adapter has made each reply."""
        with self.model.disable_adapter():
            before = self._log_likelihoods(**batch)
        return self._log_likelihoods(**batch) - before

    def save(self, folder: Path) -> None:
        config = self.model.peft_config["default"]
        config.base_model_name_or_path = str(self.spec.base_folder)
        self.model.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)

    def _log_likelihoods(
        self, completion_mask: torch.Tensor, **inputs: torch.Tensor
    ) -> torch.Tensor:
        logits = self.model(**inputs, use_cache=False).logits
        rows = zip(logits, inputs["input_ids"], completion_mask[:, 1:].bool(), strict=True)
        losses = [
            torch.nn.functional.cross_entropy(
                row[:-1][mask].float(), ids[1:][mask], reduction="sum"
            )
            for row, ids, mask in rows
        ]
        return -torch.stack(losses)


def _as_lists(examples: list[Example]) -> list[dict[str, list[int]]]:
    return [{name: tokens.tolist() for name, tokens in each.items()} for each in examples]
