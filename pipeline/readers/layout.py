"""Working out, from a path, which files are whose."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning import check_folder_size
from pipeline.readers.folder import BACKGROUND_TRIPS, NO_ROWS, Folder, blaming
from pipeline.readers.long_tables import Request, open_files
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import (
    MAYBE_NOTES,
    File,
    Listing,
    list_directory,
    list_zip,
    natural,
    printable,
    stem,
    tidy,
)
from pipeline.readers.trip_files import FileFolder, competition_positions

if TYPE_CHECKING:
    from pipeline.readers.rows import Cells

NOTES_SUFFIX = re.compile(rf"(?i)\.({'|'.join(MAYBE_NOTES)})(\.gz)?\x00".encode())
SAMPLE_FILES = 5  # looked into, to tell tables from trips even if some are broken
# Folders named for a time are not drivers. Bare digits may be either, as the competition's driver 2024 is.
DATE = re.compile(r"(19|20)\d\d([-_.]\d\d){1,2}")
DATE_DIGITS = re.compile(r"(19|20)\d\d(\d\d){0,2}")


def open_path(path: Path, request: Request) -> list[Folder]:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: no such file or folder; check the path")
    name = stem(path.resolve().name if path.is_dir() else path.name)
    root, options, account = path.resolve() if path.is_dir() else path.absolute(), request.options, Account()
    if path.is_file() and path.suffix.lower() != ".zip":
        return open_files([File(root.parent, root.name)], path, name, request, account)
    name = name if path.is_dir() else name[: -len(".zip")]
    try:
        listings = sorted(_list(root, options, account), key=lambda listing: natural(listing.directory))
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}); check its permissions"
        ) from None

    top = _top(listings, name)
    name = printable(top.split("/")[-2]) if top else name
    by_driver: dict[str, list[Listing]] = defaultdict(list)
    for listing in listings:
        if listing.directory.startswith(top):
            by_driver[tidy(listing.directory[len(top) :].partition("/")[0])].append(listing)
        else:
            account.pass_over(printable(listing.directory or "./") + "*", f"outside {printable(top)}")
    loose = [file for listing in by_driver.pop("", []) for file in listing.files()]
    if by_driver:  # beside drivers' folders, a file without positions is a list, a submission or a note
        loose = [file for file in loose if _may_hold_trips(file, options, account)]
    nested = [listing for own in by_driver.values() for listing in own]

    if _are_tables(loose, nested, top, name.lower() == "drivers", options):
        files = loose + [file for listing in nested for file in listing.files()]
        return open_files(files, path, name, request, account)
    depth = top.count("/")
    folders = [FileFolder(printable(driver), True, depth + 1, tuple(own), options) for driver, own in by_driver.items()]
    size = BACKGROUND_TRIPS if request.background else max(len(loose), 1)
    for start in range(0, len(loose), size):
        folders.append(FileFolder(name, False, depth, (Listing.of(loose[start : start + size]),), options))
    for folder in folders:
        _check(folder)
    return [replace(folders[0], account=account), *folders[1:]]


def _list(root: Path, options: ReadOptions, account: Account) -> list[Listing]:
    """The files that may hold trips. The others are named in the account."""
    others: list[File] = []
    # Whatever stands beside `drivers/` is not walked: it may be a whole project.
    listings = list(list_directory(root, others, "drivers/")) if (root / "drivers").is_dir() else []
    if not listings:
        listings = list(list_zip(root, others) if root.is_file() else list_directory(root, others))
    for i, listing in enumerate(listings):
        if NOTES_SUFFIX.search(listing.names):  # text files are logs only if some of them read as logs
            notes = [file for file in listing.files() if file.kind in MAYBE_NOTES]
            if all(_fault(file, options) for file in notes[:: len(notes) // SAMPLE_FILES + 1]):
                others += notes
                listings[i] = Listing.of([file for file in listing.files() if file.kind not in MAYBE_NOTES])
    if not any(listings):
        fault = (
            f" ({others[0].name} {_fault(others[0], options) or 'needs a name that ends in .csv'})" if others else ""
        )
        raise InputError(
            f"{root}: holds no CSV, Parquet or GPX files{fault}; point at the folder that holds the drivers"
        )
    for number, file in enumerate(sorted(others, key=lambda file: file.name)):
        fault = _fault(file, options) if number < SAMPLE_FILES else ""
        account.pass_over(printable(file.name), fault or "not a known type of file")
    return list(filter(None, listings))


def _top(listings: list[Listing], name: str) -> str:
    """The directory that holds the drivers: `drivers/`, or what is inside folders that only wrap others."""
    top = ""
    if name.lower() == "drivers":  # the competition's drivers.zip has a drivers/ inside it
        wrapped = all(re.match(r"(?i)drivers/[^/]+/", listing.directory) for listing in listings)
        return listings[0].directory[: len("drivers/")] if wrapped else top
    while True:
        paths = [listing.directory[len(top) :].split("/") for listing in listings if listing.directory != top]
        children = {parts[0] for parts in paths}
        if named := [child for child in sorted(children) if child.lower() == "drivers"]:
            return f"{top}{named[0]}/"
        loose = len(paths) < len(listings)
        if len(children) != 1 or loose or all(len(parts) == 2 for parts in paths):
            break
        if any(len(parts) == 2 for parts in paths) and len(paths) == 2:  # one driver, with one folder inside
            break
        top += f"{children.pop()}/"
    return top


def _first_cells(file: File, options: ReadOptions) -> "Cells":
    from pipeline.readers.rows import file_cells

    for cells in file_cells(file, options, Account()):
        return cells
    raise InputError(NO_ROWS)


def _fault(file: File, options: ReadOptions) -> str:
    try:
        _first_cells(file, options)
    except InputError as error:
        return str(error)
    return ""


def _may_hold_trips(file: File, options: ReadOptions, account: Account) -> bool:
    if file.kind != "parquet" and (fault := _fault(file, options)):  # Parquet may be a damaged part of a table
        account.pass_over(printable(file.name), fault)
        return False
    return True


def _are_tables(loose: list[File], nested: list[Listing], top: str, in_drivers: bool, options: ReadOptions) -> bool:
    """Whether columns, and not folders and files, say whose the fixes are."""
    folders = {listing.directory[len(top) :].partition("/")[0] for listing in nested}
    if "=" in top or (nested and all("=" in own.directory for own in nested)):
        return True
    if not nested and len(loose) == 1 and loose[0].entry:  # a zipped file is read as that file would be
        return True
    if nested and (in_drivers or all(map(DATE.fullmatch, folders))):
        return not in_drivers
    files = loose + [listing.files()[0] for listing in nested[:: max(len(nested) // SAMPLE_FILES, 1)]]
    for file in files[:: max(len(files) // SAMPLE_FILES, 1)]:
        drivers, trips, vehicles = _first_ids(file, options)
        if len(drivers) > 1 or (not nested and (drivers or len(trips) > 1)):
            return True
        # A folder names its driver better than a vehicle's id does.
        if drivers - folders and (not vehicles or all(map(DATE_DIGITS.fullmatch, folders))):
            return True
    return False


def _first_ids(file: File, options: ReadOptions) -> tuple[set[str], set[str], bool]:
    """The drivers and trips that a file's first rows name, and whether those drivers are vehicles."""
    if file.kind != "gpx" and competition_positions(file, options) is None:
        from pipeline.readers.values import Ids

        with suppress(InputError, NotImplementedError):
            by_role = _first_cells(file, options).by_role
            drivers, vehicles, trips = (
                Ids.of(by_role[role], role == "trip").named() if role in by_role else set()
                for role in ("driver", "vehicle", "trip")
            )
            return drivers or (set() if ("driver", "") in options.columns else vehicles), trips, not drivers
    return set(), set(), False


def _check(folder: FileFolder) -> None:
    with blaming(folder.listings[0].root.joinpath(*folder.listings[0].directory.split("/")[: folder.depth])):
        check_folder_size(sum(map(len, folder.listings)), 0)
        seen: dict[str, str] = {}
        for listing in folder.listings:
            if len(folder.listings) == 1 and listing.names.count(b".csv\0") == len(listing):
                return  # names with one suffix differ without it
            for file in listing.file_names():
                file = (listing.directory + file).split("/", folder.depth)[-1]
                if (trip := stem(file)) in seen:
                    raise InputError(f"{seen[trip]} and {file} would both be trip {trip}; remove or rename one")
                seen[trip] = file
