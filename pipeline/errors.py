"""The one error that users are meant to see."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """Something the user can put right. The message names the file, the cause and the remedy."""


_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this, messages keep the command line's names for options."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


@contextmanager
def naming_keywords(keywords: Collection[str]) -> Iterator[None]:
    """Messages are written for the command line. For a caller in Python, `--foreign-share` becomes `foreign_share`."""

    def keyword(flag: re.Match[str]) -> str:
        name, roles = flag["name"].replace("-", "_"), re.findall(r"(\w+)=(\w*)", flag["roles"])
        if name == "columns" and roles:
            return "`columns={" + ", ".join(f'"{role}": "{column}"' for role, column in roles) + "}`"
        if name.removeprefix("no_") not in keywords:
            return flag[0]
        return (f"`{name[3:]}=False`" if name.startswith("no_") else f"`{name}`") + flag["roles"]

    try:
        yield
    except InputError as error:
        if not _ON_COMMAND_LINE.get():
            error.args = (re.sub(r"(?<![\w/-])--(?P<name>[a-z][a-z-]*)(?P<roles>(?: \w+=\w*)*)", keyword, str(error)),)
        raise
