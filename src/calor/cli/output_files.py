"""Writing a file that `--out` names, without losing what it holds."""

from pathlib import Path

from calor.changes.errors import Refused


def write_file(path: Path, text: str, overwrites: bool) -> None:
    content = text.encode()
    try:
        if path.is_file() and path.read_bytes() == content:
            return
        with open(path, "wb" if overwrites else "xb") as file:
            file.write(content)
    except FileExistsError:
        raise Refused(f"{path} exists, and differs. Choose another file, or add --force to overwrite it.") from None
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}") from None
