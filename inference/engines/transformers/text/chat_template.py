from typing import Any

from inference.engines.transformers.errors import RequestRefused
from inference.prompts.content_parts import shaped_for
from inference.prompts.sandbox import Sandbox, SandboxFailed


class ChatTemplate:
    def __init__(self, source: str, variables: dict[str, Any]) -> None:
        self._source = source
        self._sandbox = Sandbox(source, variables)

    def render(
        self,
        messages: list[dict[str, Any]],
        *,
        add_generation_prompt: bool,
        variables: dict[str, Any] | None = None,
    ) -> str:
        shaped = shaped_for(self._source, messages)
        try:
            return self._sandbox.render(
                shaped, add_generation_prompt=add_generation_prompt, variables=variables
            ).text
        except SandboxFailed as error:
            raise RequestRefused(
                f"The model's chat template failed: {error}", param="messages"
            ) from None

    def close(self) -> None:
        self._sandbox.close()
