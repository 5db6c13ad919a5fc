import argparse
from collections.abc import Callable


def run_sections(description: str, **sections: Callable[[], None]) -> None:
    """Runs the sections named on the command line, or all, each under its docstring."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help="all by default")
    names = parser.parse_args().sections or list(sections)
    if unknown := set(names) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for name in names:
        print(sections[name].__doc__, flush=True)
        sections[name]()
