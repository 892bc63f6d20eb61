"""Unpacks wheels into one folder: `unpack_wheels.py FOLDER GLOB WHEEL...`.

`pip install --target` drops the `lib` folder in which Intel's wheels keep their libraries.
"""

import sys
import zipfile
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath


def place_of(name: str) -> PurePosixPath:
    """Where a member goes: `NAME.data/KIND/` is left out, and scripts go to `bin/`."""
    path = PurePosixPath(name)
    if not path.parts[0].endswith(".data"):
        return path
    return PurePosixPath("bin" if path.parts[1] == "scripts" else "", *path.parts[2:])


def unpack(path: str, folder: Path, glob: str) -> None:
    with zipfile.ZipFile(path) as wheel:
        for member in wheel.infolist():
            if member.is_dir() or not fnmatch(member.filename, glob):
                continue
            member.filename = str(place_of(member.filename))
            file = Path(wheel.extract(member, folder))
            if (member.external_attr >> 16) & 0o111 or file.parent.name == "bin":
                file.chmod(0o755)


if __name__ == "__main__":
    for argument in sys.argv[3:]:
        unpack(argument, Path(sys.argv[1]), sys.argv[2])
