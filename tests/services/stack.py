"""The services of an arena that has outgrown one machine."""

from contextlib import ExitStack, contextmanager

from tests.services.postgresql import postgresql
from tests.services.redis_server import redis_server
from tests.services.seaweedfs import BUCKET, seaweedfs
from tests.site import Site

SERVICES = {"postgresql": postgresql, "redis": redis_server, "s3": seaweedfs}
SIZES = ("embedded", "production")


class Stack(ExitStack):
    """`with Stack(folder) as stack:` runs PostgreSQL and Redis, and with `s3` a bucket too."""

    def __init__(self, folder, *, s3=False):
        super().__init__()
        self._folder = folder
        self._running = {name: ExitStack() for name in SERVICES if s3 or name != "s3"}

    def __enter__(self):
        with ExitStack() as guard:
            started = {name: self._start(name, guard) for name in self._running}
            self.push(guard.pop_all())
        self.settings = {
            "DATABASE_URL": started["postgresql"].new_database(),
            "REDIS_URL": started["redis"],
        }
        if s3 := started.get("s3"):
            self.bucket = s3.client()
            self.settings |= {"ARTIFACT_URL": f"s3://{BUCKET}/arena", **s3.environment}
        return self

    @contextmanager
    def outage(self, name):
        self._running[name].close()
        try:
            yield
        finally:
            self._start(name, self)

    def stored_keys(self):
        return {
            each["Key"] for each in self.bucket.list_objects_v2(Bucket=BUCKET).get("Contents", ())
        }

    def _start(self, name, owner):
        service = SERVICES[name](self._folder / name)
        return owner.enter_context(self._running[name]).enter_context(service)


@contextmanager
def site_of_size(size, folder, *, s3=False, web_processes=2, **settings):
    """A running site. At the production size, `site.stack` holds its services."""
    if size == "embedded":
        with Site(folder, **settings) as site:
            yield site
        return
    command = ("serve", "--web-processes", str(web_processes))
    with Stack(folder, s3=s3) as stack:
        site = Site(folder, command=command, **stack.settings, **settings)
        site.stack = stack
        with site:
            yield site
