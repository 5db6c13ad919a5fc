"""Between text, or a conversation, and tokens."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from tokenizers import normalizers
from transformers import PreTrainedTokenizerBase

from inference.engines.transformers.errors import RequestRefused
from inference.engines.transformers.text.chat_template import ChatTemplate
from inference.engines.transformers.text.reply_parts import ReplyFormat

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
        self.reply_format = ReplyFormat(source or "", tokenizer)
        self.template = ChatTemplate(source, tokenizer.special_tokens_map) if source else None

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)

    def encode_chat(
        self,
        messages: list[dict[str, Any]],
        *,
        add_generation_prompt: bool,
        add_special_tokens: bool = False,
        variables: dict[str, Any] | None = None,
        tools: list[dict[str, Any]] | None = None,
    ) -> list[int]:
        if self.template is None:
            raise RequestRefused(
                "The model has no chat template: give it a formatter, or use /v1/completions.",
                param="messages",
            )
        if tools and not self.reply_format.takes_tools:
            raise RequestRefused(
                "The model's chat template has no form of tool call that this engine reads.",
                param="tools",
            )
        escaped = self._escape_within(messages)
        variables = (variables or {}) | ({"tools": self._escape_within(tools)} if tools else {})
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

    def reply_decoder(self, *, with_tools: bool) -> Callable[[list[int]], str]:
        """It leaves out special tokens, but for those that mark reasoning or a tool call."""
        hidden = self._hidden_tokens[with_tools]
        if hidden == set(self.special_tokens.values()):
            return self.decode
        return lambda tokens: self.decode(
            [token for token in tokens if token not in hidden], skip_special_tokens=False
        )

    @cached_property
    def _hidden_tokens(self) -> dict[bool, set[int]]:
        return {
            with_tools: {
                token
                for spelling, token in self.special_tokens.items()
                if not self.reply_format.spells(spelling, with_tools=with_tools)
            }
            for with_tools in (False, True)
        }

    def _escape_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.escape(key): self._escape_within(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._escape_within(each) for each in value]
        return self.escape(value) if isinstance(value, str) else value

    def _prepare_escaping(self) -> re.Pattern[str] | None:
        """Returns a pattern for the first character of each special token's spelling."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        spellings = [text for text in self.special_tokens if len(text) > 1]
        if backend is None or not spellings:
            return None
        steps = [normalizers.Replace(BREAK, ""), backend.normalizer]
        backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return re.compile(f"(?={'|'.join(map(re.escape, spellings))}).", re.DOTALL)
