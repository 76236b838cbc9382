"""Working out, from a path, which files are whose."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.readers.cleaning import check_folder_size
from pipeline.readers.folder import BACKGROUND_TRIPS, Folder, blaming
from pipeline.readers.long_tables import open_files
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import File, Listing, list_directory, list_zip, natural, printable, stem
from pipeline.readers.trip_files import FileFolder, competition_positions

SAMPLE_FILES = 5  # looked into, to tell tables from trips even if some are broken
# Folders named for a time are not drivers. Bare digits may be either, as the competition's driver 2024 is.
DATE = re.compile(r"(19|20)\d\d([-_.]\d\d){1,2}")
DATE_DIGITS = re.compile(r"(19|20)\d\d(\d\d){0,2}")


def open_path(path: Path, workspace: Path, options: ReadOptions, background: bool) -> list[Folder]:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: no such file or folder; check the path")
    name = stem(path.resolve().name if path.is_dir() else path.name)
    root = path.resolve() if path.is_dir() else path.absolute()
    if path.is_file() and path.suffix.lower() != ".zip":
        return open_files([File(root.parent, root.name)], path, name, workspace, options, background)
    name = name if path.is_dir() else name[: -len(".zip")]
    try:
        listings = sorted(_list(root), key=lambda listing: natural(listing.directory))
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}); check its permissions"
        ) from None
    if not listings:
        raise InputError(f"{path}: holds no CSV, Parquet or GPX files; point at the folder that holds the drivers")

    top = _top(listings, name)
    name = printable(top.split("/")[-2]) if top else name
    by_driver: dict[str, list[Listing]] = defaultdict(list)
    for listing in listings:
        if listing.directory.startswith(top):
            by_driver[listing.directory[len(top) :].partition("/")[0]].append(listing)
    loose = [file for listing in by_driver.pop("", []) for file in listing.files()]
    if by_driver:  # beside drivers' folders, a file without positions is a list, a submission or a note
        loose = [file for file in loose if _may_hold_trips(file, options)]
    nested = [listing for own in by_driver.values() for listing in own]

    if _are_tables(loose, nested, top, name.lower() == "drivers", options):
        files = loose + [file for listing in nested for file in listing.files()]
        return open_files(files, path, name, workspace, options, background)
    folders = [FileFolder(printable(d), True, f"{top}{d}/", tuple(own), options) for d, own in by_driver.items()]
    size = BACKGROUND_TRIPS if background else max(len(loose), 1)
    for start in range(0, len(loose), size):
        listing = Listing(loose[0].root, top)
        for file in loose[start : start + size]:
            listing.add(file.name[len(top) :], file.entry)
        folders.append(FileFolder(name, False, top, (listing,), options))
    for folder in folders:
        _check(folder)
    return list(folders)


def _list(root: Path) -> list[Listing]:
    if root.is_file():
        return list(list_zip(root))
    # Whatever stands beside `drivers/` is not walked: it may be a whole project.
    inner = list(list_directory(root, "drivers/")) if (root / "drivers").is_dir() else []
    return inner or list(list_directory(root))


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


def _may_hold_trips(file: File, options: ReadOptions) -> bool:
    from pipeline.readers.tables import file_cells

    with suppress(InputError):
        return next(file_cells(file, options), None) is not None
    return file.kind == "parquet"  # a damaged part of a table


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
        from pipeline.readers.tables import file_cells
        from pipeline.readers.values import distinct

        with suppress(InputError, StopIteration, NotImplementedError):
            columns, by_role, _ = next(file_cells(file, options))
            drivers, trips = (
                set(distinct(by_role[r])[1]) - {""} if r in by_role else set() for r in ("driver", "trip")
            )
            return drivers, trips, bool(drivers) and columns.driver_is_vehicle
    return set(), set(), False


def _check(folder: FileFolder) -> None:
    with blaming(folder.listings[0].root / folder.directory):
        check_folder_size(sum(map(len, folder.listings)), 0)
        seen: dict[str, str] = {}
        for listing in folder.listings:
            for file in listing.file_names():
                file = listing.directory[len(folder.directory) :] + file
                if (trip := stem(file)) in seen:
                    raise InputError(f"{seen[trip]} and {file} would both be trip {trip}; remove or rename one")
                seen[trip] = file
