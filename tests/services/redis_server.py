from contextlib import contextmanager

from redis import Redis

from tests.services.processes import running, saved_ports
from tests.support import program


@contextmanager
def redis_server(folder):
    """Yields its URL. It saves nothing. Enter again with the same folder to end an outage."""
    [port] = saved_ports(folder, 1)
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    url = f"redis://127.0.0.1:{port}/0"
    with running(command, folder / "redis.log", lambda: Redis.from_url(url).ping()):
        yield url
