"""Working out, from a path, which files are whose."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pipeline.cleaning import check_folder_size
from pipeline.errors import InputError
from pipeline.readers.folder import BACKGROUND_TRIPS, Folder, blaming
from pipeline.readers.long_tables import open_files
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import FOREIGN_SUFFIX, File, Listing, list_directory, list_zip, natural, printable, stem
from pipeline.readers.trip_files import FileFolder, competition_positions

SAMPLE_FILES = 5  # looked into, to tell tables from trips even if some are broken
PERIOD = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}")  # a folder named for a year, month or day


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
        loose = [file for file in loose if _has_positions(file, options)]
    nested = [listing for own in by_driver.values() for listing in own]

    if _are_tables(loose, nested, top, name.lower() == "drivers", options):
        files = loose + [file for listing in nested for file in listing.files()]
        files = [file for file in files if not FOREIGN_SUFFIX.search(file.name)] or files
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
    while name.lower() != "drivers":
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


def _has_positions(file: File, options: ReadOptions) -> bool:
    from pipeline.readers.tables import file_cells

    with suppress(InputError):
        return next(file_cells(file, options), None) is not None
    return False


def _are_tables(loose: list[File], nested: list[Listing], top: str, in_drivers: bool, options: ReadOptions) -> bool:
    """Whether columns, and not folders and files, say whose the fixes are."""
    folders = {listing.directory[len(top) :].partition("/")[0] for listing in nested}
    if "=" in top or (nested and all("=" in listing.directory for listing in nested)):
        return True
    if nested and in_drivers:
        return False
    files = loose + [listing.files()[0] for listing in nested[:: max(len(nested) // SAMPLE_FILES, 1)]]
    for file in files[:: max(len(files) // SAMPLE_FILES, 1)]:
        if competition_positions(file, options) is None and file.kind != "gpx":
            from pipeline.readers.tables import file_cells
            from pipeline.readers.values import distinct

            with suppress(InputError, StopIteration):
                columns, by_role, _ = next(file_cells(file, options))
                ids = {
                    role: len(set(distinct(by_role[role])[1]) - {""}) for role in by_role.keys() & {"driver", "trip"}
                }
                if ids.get("driver", 0) > 1 or (not nested and (ids.get("driver") or ids.get("trip", 0) > 1)):
                    return True
                # A folder names its driver better than a vehicle's id does, unless it is named for a date.
                if ids.get("driver") and (not columns.driver_is_vehicle or all(map(PERIOD.fullmatch, folders))):
                    return True
    return False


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
