"""Trips from folders, zips, tables and DataFrames. `docs/input.md` describes the forms."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.readers.account import Account, account_lines
from pipeline.readers.folder import Folder
from pipeline.readers.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.readers.dealing import MapFunction

__all__ = ["Account", "Folder", "ReadOptions", "account_lines", "open_folders"]


def open_folders(
    source: "str | Path | pd.DataFrame",
    *,
    workspace: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    background: bool = False,
    run: "MapFunction" = map,
) -> list[Folder]:
    """One handle a driver. Long tables are first dealt out by driver under `workspace`, which must outlive them.

    With `background`, trips of no named driver come in several folders, to be read in parallel. `run` maps a
    function over the parts of a long table, as a pool of workers does.
    """
    from pipeline.readers.long_tables import Request, open_frame

    request = Request(workspace, options, background, run)
    if isinstance(source, str | os.PathLike):
        from pipeline.readers.layout import open_path

        if source == "":
            raise InputError("the path of the data is empty; give a folder, a zip or a table")
        return open_path(Path(source).expanduser(), request)

    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"cannot read trips from a {type(source).__name__}; give a path or a pandas DataFrame")
    return open_frame(source, request)
