"""Reading files by their path or their URI, through PyArrow's file systems."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pyarrow as pa

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


@dataclass(frozen=True)
class Address:
    """A file or folder that the user named by a URI. It has as much of a Path's interface as a dataset needs."""

    system: FileSystem
    path: str
    scheme: str

    @classmethod
    def parse(cls, uri: str) -> Self:
        from pyarrow.fs import FileSystem

        system, path = FileSystem.from_uri(uri)
        return cls(system, path.rstrip("/"), uri.partition("://")[0])

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    def __str__(self) -> str:
        """The URI, without any password or token that it held."""
        return f"{self.scheme}://{self.path}"

    def is_file(self) -> bool:
        return bool(self.system.get_file_info(self.path).is_file)

    def read_text(self, encoding: str, errors: str) -> str:
        with open_file(self) as file:
            return bytes(file.read()).decode(encoding, errors)

    def files(self) -> list[str]:
        """The sorted paths below a folder, except hidden files and the output folders of earlier runs."""
        from pyarrow.fs import FileSelector

        found = self.system.get_file_info(FileSelector(self.path, recursive=True))
        paths = [each.path.removeprefix(self.path) for each in found if each.is_file]
        outputs = tuple({path.partition("/.geomoat/")[0] + "/" for path in paths if "/.geomoat/" in path} - {"/"})
        return sorted(path[1:] for path in paths if "/." not in path and not path.startswith(outputs))


Stored = Path | Address


def as_path(stored: Stored) -> Path:
    """The path of a file within its own file system."""
    return stored if isinstance(stored, Path) else Path(stored.path)


def open_file(stored: Stored) -> pa.NativeFile:
    return pa.OSFile(str(stored)) if isinstance(stored, Path) else stored.system.open_input_file(stored.path)


def checksum(stored: Stored) -> str:
    """The file's SHA-256, in hexadecimal."""
    with stored.open("rb") if isinstance(stored, Path) else open_file(stored) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
