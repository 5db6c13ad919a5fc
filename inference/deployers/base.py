from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum

from inference.deployers.adapters import AdapterClient
from inference.engines.base import ServerSpec


class State(StrEnum):
    STARTING = "starting"
    READY = "ready"
    DEAD = "dead"
    MISSING = "missing"


@dataclass(frozen=True)
class ServerStatus:
    state: State
    base_url: str | None = None  # Ends in /v1.
    reason: str = ""  # Why it is dead, or not ready yet.
    memory_bytes: int | None = None
    pid: int | None = None


class Deployer(ABC):
    """Holds no state in memory: any process may make any call, and repeat it."""

    @abstractmethod
    def start(self, spec: ServerSpec) -> ServerStatus:
        """Does not wait for readiness. Leaves a live server alone, and replaces a dead one."""

    @abstractmethod
    def status(self, name: str) -> ServerStatus: ...

    @abstractmethod
    def stop(self, name: str) -> None:
        """Stops the server and forgets it."""

    @abstractmethod
    def running(self) -> list[str]:
        """The servers that this arena started and has not stopped, dead ones included."""

    def adapters(self, base_url: str, api_key: str) -> AdapterClient:
        """Of a server that is ready. A restart unloads them all."""
        return AdapterClient(base_url, api_key)

    def stop_all(self) -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.stop, self.running()))
