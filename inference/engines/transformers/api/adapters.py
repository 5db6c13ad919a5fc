"""Loads and unloads LoRA adapters, on the same routes as vLLM."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web
from transformers import PreTrainedModel

from inference.engines.transformers.api.schemas import LoadAdapterBody, UnloadAdapterBody
from inference.engines.transformers.api.server import ServedModel
from inference.engines.transformers.errors import RequestRefused, UnusableModel
from inference.engines.transformers.weights.lora import load_adapter

UPLOAD = "/v1/adapters/{name:[a-z0-9-]+}"
UPLOADED_FILE = r"{file:adapter_config\.json|adapter_model\.safetensors}"


class Adapters:
    """With `uploads`, clients may put adapters in that folder, as they must for a pod."""

    def __init__(self, served: ServedModel, model: PreTrainedModel, uploads: Path | None) -> None:
        self._served = served
        self._model = model
        self._uploads = uploads

    def routes(self) -> list[web.RouteDef]:
        routes = [
            web.post("/v1/load_lora_adapter", self.load),
            web.post("/v1/unload_lora_adapter", self.unload),
        ]
        files = [web.put(f"{UPLOAD}/{UPLOADED_FILE}", self.upload), web.delete(UPLOAD, self.delete)]
        return routes + files if self._uploads else routes

    async def load(self, request: web.Request) -> web.Response:
        body = await self._served.read(request, LoadAdapterBody)
        if body.lora_name in (self._served.name, *self._served.adapters):
            raise RequestRefused(f"{body.lora_name!r} is loaded already.", param="lora_name")
        # A thread of its own: torch's helper threads would outlive the job and slow the model's.
        pool = ThreadPoolExecutor(1)
        loading = pool.submit(load_adapter, self._model, Path(body.lora_path))
        pool.shutdown(wait=False)
        try:
            self._served.adapters[body.lora_name] = await asyncio.wrap_future(loading)
        except UnusableModel as error:
            raise RequestRefused(str(error), param="lora_path") from error
        return web.Response(text="Loaded.")

    async def unload(self, request: web.Request) -> web.Response:
        """Replies that are under way keep their adapter until they end."""
        name = (await self._served.read(request, UnloadAdapterBody)).lora_name
        if self._served.adapters.pop(name, None) is None:
            raise RequestRefused(f"{name!r} is not loaded.", status=404, param="lora_name")
        return web.Response(text="Unloaded.")

    async def upload(self, request: web.Request) -> web.Response:
        folder = self._folder(request)
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / "partial"
        with partial.open("wb") as file:
            async for chunk in request.content.iter_any():
                file.write(chunk)
        partial.replace(folder / request.match_info["file"])
        return web.Response(status=204)

    async def delete(self, request: web.Request) -> web.Response:
        shutil.rmtree(self._folder(request), ignore_errors=True)
        return web.Response(status=204)

    def _folder(self, request: web.Request) -> Path:
        assert self._uploads, "These routes exist only with a folder."
        return self._uploads / request.match_info["name"]
