"""Printing. Names come from the user's files, and a terminal obeys the control codes in them."""

import re
import sys

# Control codes but the line feed, marks that reorder or break a line, and bytes of a file's name that are no text.
UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """`text` with each code that a terminal would act on spelled out, as in `\\x1b`."""
    return UNSAFE.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def say(*lines: object, error: bool = False) -> None:
    """Print each on a line of its own. All that the command line prints goes through here."""
    stream = sys.stderr if error else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    text = visible("\n".join(map(str, lines)))
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)  # noqa: T201
