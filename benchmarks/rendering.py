"""The processor time of showing replies.

python -m benchmarks.rendering [turns] [hostile] [lexers]
"""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack

import psutil
from pygments.lexers import find_lexer_class_by_name

from arena.core.web.markdown import render_markdown
from arena.core.web.markdown.code import ALIASES, MAX_BLOCK_CHARACTERS
from benchmarks.common.sections import run_sections
from benchmarks.load.voter import battle_socket, take_turn
from tests.scripted_server import ScriptedServer
from tests.site import NO_RATE_LIMITS, Site

CONVERSATIONS, TURNS = 4, 12
MOST_TURN_GROWTH = 1.5
SHORT, LONG = 25_000, 100_000
# Four times the text: linear work takes 4 times as long, and quadratic work 16.
MOST_HOSTILE_GROWTH = 8

REPLY = (
    "## A step\n\nTake **one** value, $x^2 + 1$, and *double* it with `double`.\n\n"
    "- It takes a number.\n- It gives back twice as much.\n\n"
    "```python\ndef double(n):\n    return n * 2\n```\n\n| In | Out |\n|---|--:|\n| 1 | 2 |\n\n"
) * 4
REPEATED = [
    *("[", "![", "[a](", "[a](http://", "[`](http://a)`", "<", "<http://", "&", "`a``", "\\"),
    *("*", "*a ", "*a_ ", "~~a ", "> ", "> # a\nb\n", "- ", "- a\n", "1. ", "a\n", "a|\n-|\n", "|"),
    *("$", "$a ", "$a$ ", "$$\n", "a $$b\n", "\\(", "\\[\n", "\\(\\x\\)", "ب\na\n"),
    *("```a\n```\n", "```c\n" + "a b\n" * 1900 + "```\n", "$$" + "x^{" * 900 + "}" * 900 + "$$ "),
]
HOSTILE = {
    **{repr(unit[:16]): lambda n, unit=unit: unit * (n // len(unit)) for unit in REPEATED},
    "nested emphasis": lambda n: "*a " * (n // 6) + " a*" * (n // 6),
    "nested brackets": lambda n: "[" * (n // 2) + "]" * (n // 2),
    "short rows": lambda n: "a|" * (n // 8) + "\n" + "-|" * (n // 8) + "\n" + "|\n" * (n // 4),
    "lines under lists": lambda n: "- " * 50 + "a\n" * (n // 2),
    "a long price": lambda n: "$" + "1 " * (n // 2) + "1$",
}


def seconds_to_render(text: str) -> float:
    start = time.process_time()
    render_markdown(text)
    return time.process_time() - start


async def seconds_of_turns(url: str, web: psutil.Process) -> list[float]:
    """The conversations take each turn together, because replies are paced for reading."""
    seconds = []
    async with AsyncExitStack() as stack:
        sockets = [
            await stack.enter_async_context(battle_socket(url)) for _ in range(CONVERSATIONS)
        ]
        for _ in range(TURNS):
            before = sum(web.cpu_times()[:2])
            await asyncio.gather(*(take_turn(socket, 1) for socket in sockets))
            seconds.append((sum(web.cpu_times()[:2]) - before) / CONVERSATIONS)
    return seconds


def turns() -> None:
    """A conversation's twelfth turn beside its second, in a real site's web process"""
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedServer() as server,
        Site(folder, ADDRESS_RATE=NO_RATE_LIMITS) as site,
    ):
        for name in ("kestrel", "marlin"):
            server.script(name, text=REPLY)
            site.wait_until_deployed(site.submit_endpoint(name, server.base_url))
        serve = psutil.Process(site.process.pid)
        web = next(
            process
            for process in (*serve.children(recursive=True), serve)
            if any(each.laddr.port == site.port for each in process.net_connections("tcp"))
        )
        _, second, *_, last = asyncio.run(seconds_of_turns(site.url, web))
    print(f"  {last * 1000:.0f} ms and {second * 1000:.0f} ms: {last / second:.2f}x", end=" ")
    print(f"(target {MOST_TURN_GROWTH}x)")


def hostile() -> None:
    """Hostile text of 100,000 characters, beside the same of 25,000"""
    render_markdown(REPLY)
    print(f"  {'an ordinary reply':24} {seconds_to_render(REPLY * (LONG // len(REPLY))):5.2f} s")
    for name, make in HOSTILE.items():
        short, long = (seconds_to_render(make(length)) for length in (SHORT, LONG))
        verdict = "  MISSED" if long / short > MOST_HOSTILE_GROWTH else ""
        print(f"  {name:24} {long:5.2f} s {long / short:5.1f}x{verdict}", flush=True)


def lexers() -> None:
    """The slowest of some hostile code blocks, over every language that is coloured"""
    languages = {find_lexer_class_by_name(alias): alias for alias in sorted(ALIASES)}.values()
    lines = ["a " * 190, "a" + " " * 90, '"\\' * 190, "<a (" * 90, "/*" * 190]
    slowest = max(
        (seconds_to_render(f"```{language}\n{code}```"), language, line[:4])
        for language in languages
        for line in lines
        for code in [f"{line}\n" * (MAX_BLOCK_CHARACTERS // (len(line) + 1))]
    )
    print("  {:.2f} s, for {} made of {!r}".format(*slowest))


if __name__ == "__main__":
    run_sections(__doc__, turns=turns, hostile=hostile, lexers=lexers)
