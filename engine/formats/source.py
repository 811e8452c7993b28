"""A file that is being read: its text, its settings, and how to say what is wrong with it."""

import io
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Self

from engine.errors import (
    AmbiguityError,
    EngineError,
    FileError,
    ModelError,
    ObservationsError,
    SettingError,
    SizeError,
)
from engine.formats.settings import Reading
from engine.model.edges import require_size

MAX_FILE_BYTES = 4 * 10**9

PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
"""The module that unpacks each suffix."""

_CHUNK = 1 << 20
_PIECE = 1 << 19
_QUOTED_LINES = 100
_UNPACKED_AT_ONCE = 1 << 28


@dataclass
class Source:
    path: Path
    reading: Reading = field(default_factory=Reading)
    notes: list[str] = field(default_factory=list)
    """Phrases that say how the file was read. They become the model's `origin`."""
    usable: list[str] = field(default_factory=list)
    """The settings that the format takes."""
    resolved: dict[str, str] = field(default_factory=dict)
    """The value that the reader chose for each setting that it had to decide."""

    @classmethod
    def at(cls, path: str | os.PathLike[str], reading: Reading) -> Self:
        """The file at `path`, which must be there and hold something."""
        source = cls(expanded(path), reading)
        with source.blamed():
            status = source.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise source.error("this is a folder or a device. Name an ordinary file.")
        if status.st_size == 0:
            raise source.error("the file is empty.", 1)
        source.require_bytes(status.st_size)
        return source

    @property
    def plain_path(self) -> Path:
        """The path without a suffix of compression."""
        return self.path.with_suffix("") if self.path.suffix.lower() in PACKERS else self.path

    @property
    def suffix(self) -> str:
        return self.plain_path.suffix.lower()

    def open(self) -> IO[bytes]:
        return self.path.open("rb") if self.plain_path == self.path else io.BytesIO(self._unpacked)

    @cached_property
    def _unpacked(self) -> bytes:
        packer = PACKERS[self.path.suffix.lower()]
        with self.decoding(f"{packer} data"), import_module(packer).open(self.path) as file:
            data: bytes = file.read(_UNPACKED_AT_ONCE)
            if len(data) < _UNPACKED_AT_ONCE:
                return data
            self.require_bytes(file.seek(MAX_FILE_BYTES + 1))  # which measures it, and keeps nothing
            file.seek(0)
            return bytes(file.read())

    @cached_property
    def text(self) -> str:
        if self.suffix == ".xlsx":
            from engine.formats.tables.workbook import sheet_text

            return sheet_text(self)
        with self.blamed(), self.open() as file:
            return "".join(self._decoded(file, -1))

    def pieces(self) -> Iterator[tuple[str, float]]:
        """The text in pieces of whole rows, so that it need not fit in memory; and the share that is read."""
        if self.suffix == ".xlsx":
            from engine.formats.tables.workbook import sheet_text

            yield sheet_text(self, of_numbers=False), 1.0
            return
        packer, size, length = PACKERS.get(self.path.suffix.lower()), self.path.stat().st_size, 0
        with self.path.open("rb") as file, self.decoding(f"{packer or 'text'} data"):
            for text in self._decoded(import_module(packer).open(file) if packer else file, _PIECE):
                self.require_bytes(length := length + len(text))
                yield text, file.tell() / size

    def _decoded(self, file: IO[bytes], size: int) -> Iterator[str]:
        """About `size` characters at a time. A piece goes on if it would end inside quotation marks."""
        encoding, line, text = self.reading.encoding or "UTF-8", 1, ""
        self.resolved["encoding"] = encoding.lower()
        try:
            with io.TextIOWrapper(file, encoding) as decoded:
                while True:
                    line += text.count("\n") if size > 0 else 0
                    text = decoded.read(size) + decoded.readline()
                    for _ in range(_QUOTED_LINES if size > 0 and '"' in text else 0):
                        if not text.count('"') % 2:
                            break
                        text += decoded.readline()
                    if not text:
                        return
                    if "\0" in text:
                        break
                    yield text.removeprefix("\ufeff")
        except LookupError:
            raise SettingError(f"There is no encoding {encoding!r}. One is cp1252.", "encoding") from None
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
        choices = {"encoding=cp1252": "Western European, from Windows", "encoding=utf-16": "Unicode text"}
        if self.reading.format != "auto":
            choices["format=auto"] = f"if it is no text, and so not {self.reading.format}"
        raise self.question(f"this is not {encoding} text. If it is text, name its encoding.", choices, line)

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def place(self, line: int | None = None) -> str:
        return f"{self.path}, line {line}" if line else str(self.path)

    def error(self, cause: str, line: int | None = None) -> FileError:
        return FileError(f"{self.place(line)}: {cause}")

    def no_model(self, cause: str, line: int | None) -> ObservationsError:
        advice = "If its rows are observations, fit a model to them."
        return ObservationsError(f"{self.place(line)}: {cause} {advice}")

    def question(self, doubt: str, choices: Mapping[str, str], line: int | None = None) -> AmbiguityError:
        return AmbiguityError(f"{self.place(line)}: {doubt}", choices)

    def require_bytes(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES / 1e9:g} GB"
            raise SizeError(f"{self.path} is past the limit of {limit}, unpacked. Use a smaller model.")

    def require_size(self, spins: float, edges: float = 0, line: int | None = None) -> None:
        try:
            require_size(spins, edges)
        except SizeError as error:
            raise SizeError(f"{self.place(line)}: {error}") from None

    def allow_only(self, settings: Iterable[str], title: str) -> None:
        """Refuse any other setting, since it would change nothing."""
        usable = ["beta", "format", *(name for name in settings if name != "sheet" or self.suffix == ".xlsx")]
        if "fields" in usable and self.reading.fields:  # the fields may come in a table
            usable += [name for name in ("decimal", "encoding") if name not in usable]
        self.usable = usable
        for name in self.reading.changed():
            if name not in usable:
                raise SettingError(
                    f"Nothing here uses {name}: {self.path} ({title}) takes {', '.join(usable)}.", name
                )

    def settings_used(self) -> dict[str, str]:
        """The usable settings and the values chosen for them, without any "auto" that was never decided."""
        declared = Reading.declared()
        used = (n for n in self.usable if n in self.resolved or declared[n].default not in ("auto", None))
        return {name: self.resolved.get(name, "") for name in used}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this file in the errors of the system, and of the model's own checks."""
        try:
            yield
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        except ModelError as error:
            raise self.error(str(error)) from None

    @contextmanager
    def decoding(self, title: str) -> Iterator[None]:
        """Around another library's reader, which may answer a damaged file with any exception."""
        try:
            yield
        except EngineError:
            raise
        except Exception as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise self.error(f"this is not {title}, or it is damaged or cut short ({cause}).") from error


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with its `~` spelled out."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise FileError(f"Expected a file's path, not {path!r}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown ~user)


def companion(named: str, model: str | os.PathLike[str]) -> Path:
    """A file that goes with a model: where its name leads, or failing that, beside the model."""
    path = expanded(named)
    beside = expanded(model).parent / path
    return beside if os.path.exists(beside) and not os.path.exists(path) else path  # noqa: PTH110


def chunks(text: str) -> Iterator[str]:
    """`text`, split at a few of its line ends, which keeps the lists made from a large file small."""
    start = 0
    while (end := text.find("\n", start + _CHUNK)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def lines_in(text: str) -> Iterator[str]:
    return chain.from_iterable(chunk.split("\n") for chunk in chunks(text))
