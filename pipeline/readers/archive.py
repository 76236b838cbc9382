"""Reading a zip in place.

`zipfile.ZipFile` holds an object for every member: 300 MB for the competition's, in each process that opens it.
So the directory is walked once here, and a worker gets a few bytes a member, which `zipfile` then unpacks.
"""

import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from pipeline.errors import InputError
from pipeline.readers.folder import blaming

MAX_EXPANSION = 200  # tables of fixes shrink 3 to 20 times
ALWAYS_ALLOWED_BYTES = 100 << 20  # whatever the ratio

ENTRY = struct.Struct("<QQQIHH")  # offset, packed size, size, CRC, method, flags
# The fields that are needed of the records in PKWARE's APPNOTE, section 4.3.
END = struct.Struct("<12xII2x")
END64 = struct.Struct("<4s36xQQ20x")  # with its locator
CENTRAL = struct.Struct("<4s4xHH4xIIIHHH8xI")
LOCAL = struct.Struct("<26xHH")
IN_ZIP64 = 0xFFFFFFFF
ENCRYPTED = 0x1


def check_expansion(expanded_bytes: int, packed_bytes: int) -> None:
    if expanded_bytes > max(MAX_EXPANSION * packed_bytes, ALWAYS_ALLOWED_BYTES):
        raise InputError(
            f"expands to over {MAX_EXPANSION} times its size, which is the limit; "
            "if you trust it, unpack it or save it as CSV"
        )


def members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each member's name and ENTRY."""
    packed_bytes, expanded_bytes = path.stat().st_size, 0
    try:
        with path.open("rb") as stream, blaming(path):
            end = _seek_directory(stream)
            while stream.tell() < end:
                mark, flags, method, crc, packed, size, *lengths, offset = CENTRAL.unpack(stream.read(CENTRAL.size))
                if mark != b"PK\1\2":
                    raise zipfile.BadZipFile
                name, extra, _ = (stream.read(length) for length in lengths)
                if IN_ZIP64 in (size, packed, offset):
                    size, packed, offset = _widen(extra, size, packed, offset)
                if flags & ENCRYPTED:
                    raise InputError("the zip has a password; unpack it and pass the folder")
                check_expansion(expanded_bytes := expanded_bytes + size, packed_bytes)
                try:
                    text = name.decode()  # macOS and Linux write UTF-8 without saying so
                except UnicodeDecodeError:
                    text = name.decode("cp437")
                yield text.replace("\0", ""), ENTRY.pack(offset, packed, size, crc, method, flags)
    except (struct.error, zipfile.BadZipFile, OverflowError):
        raise InputError(f"{path}: the zip is damaged or incomplete; copy or download it again") from None


def _seek_directory(stream: IO[bytes]) -> int:
    """Go to the start of the central directory, and return where it ends."""
    longest_tail = END64.size + END.size + 0xFFFF  # the last record may carry a comment
    stream.seek(max(stream.seek(0, os.SEEK_END) - longest_tail, 0))
    tail = stream.read()
    if (at := tail.rfind(b"PK\5\6")) < 0:
        raise zipfile.BadZipFile
    size, start = END.unpack_from(tail, at)
    if at >= END64.size and tail.startswith(b"PK\6\6", at - END64.size):
        _, size, start = END64.unpack_from(tail, at - END64.size)
    if start + size > stream.tell():
        raise zipfile.BadZipFile
    stream.seek(start)
    return start + size


def _widen(extra: bytes, *values: int) -> list[int]:
    """Values too large for their field follow, in order, in the extra block of kind 1."""
    while (header := struct.unpack_from("<HH", extra))[0] != 1:
        extra = extra[4 + header[1] :]
    wide = list(struct.unpack_from(f"<{values.count(IN_ZIP64)}Q", extra, 4))
    return [wide.pop(0) if value == IN_ZIP64 else value for value in values]


def open_member(stream: IO[bytes], name: str, entry: bytes) -> IO[bytes]:
    """A stream that stops at the member's stated size and checks its CRC."""
    info = zipfile.ZipInfo(name)
    offset, info.compress_size, info.file_size, info.CRC, info.compress_type, info.flag_bits = ENTRY.unpack(entry)
    stream.seek(offset)
    header = stream.read(LOCAL.size)
    if len(header) < LOCAL.size or not header.startswith(b"PK\3\4"):
        raise zipfile.BadZipFile("the zip is damaged or has changed")
    stream.seek(sum(LOCAL.unpack(header)), os.SEEK_CUR)
    return cast(IO[bytes], zipfile.ZipExtFile(cast(Any, stream), "r", info))
