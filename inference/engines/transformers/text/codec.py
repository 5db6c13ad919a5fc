"""Between text, or a conversation, and tokens."""

import re
from typing import Any

from tokenizers import normalizers
from transformers import PreTrainedTokenizerBase

from inference.engines.transformers.errors import RequestRefused
from inference.engines.transformers.text.chat_template import ChatTemplate

# A Unicode noncharacter. Inside the spelling of a special token it keeps the tokenizer from
# recognising that token; the normalizer, which runs afterwards, takes it out again.
BREAK = "\ufdd0"


class TextCodec:
    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder
        self.special_tokens = {token.content: i for i, token in added.items() if token.special}
        self._spellings = self._prepare_escaping()
        source = tokenizer.chat_template
        source = source.get("default") if isinstance(source, dict) else source
        self.template = ChatTemplate(source, tokenizer.special_tokens_map) if source else None

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)

    def encode_chat(
        self,
        messages: list[dict[str, str]],
        *,
        add_generation_prompt: bool,
        add_special_tokens: bool = False,
        variables: dict[str, Any] | None = None,
    ) -> list[int]:
        if self.template is None:
            raise RequestRefused(
                "The model has no chat template: give it a formatter, or use /v1/completions.",
                param="messages",
            )
        escaped = [{name: self.escape(text) for name, text in m.items()} for m in messages]
        text = self.template.render(
            escaped, add_generation_prompt=add_generation_prompt, variables=variables
        )
        return self.encode(text, add_special_tokens=add_special_tokens)

    def escape(self, text: str) -> str:
        """The same text, in which no spelling of a special token will be read as that token."""
        return self._spellings.sub(rf"\g<0>{BREAK}", text) if self._spellings else text

    def decode(self, tokens: list[int], *, skip_special_tokens: bool = True) -> str:
        return self.tokenizer.decode(
            tokens, skip_special_tokens=skip_special_tokens, clean_up_tokenization_spaces=False
        )

    def _prepare_escaping(self) -> re.Pattern[str] | None:
        """Returns a pattern for the first character of each special token's spelling."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        spellings = [text for text in self.special_tokens if len(text) > 1]
        if backend is None or not spellings:
            return None
        steps = [normalizers.Replace(BREAK, ""), backend.normalizer]
        backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return re.compile(f"(?={'|'.join(map(re.escape, spellings))}).", re.DOTALL)
