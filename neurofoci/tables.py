"""Tables and JSON, read as people save them and written so that text stays text."""

import csv
import io
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from neurofoci.errors import InputError, MissingColumnError, MissingInputError, naming_file

MAX_BYTES = 200 * 10**6
_MAX_FILLED_CELLS = 5 * 10**6  # of a table whose rows are shorter than its header
_MAX_DIGITS = 300  # a longer whole number cannot be turned into a float
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ANNEX_POINTER = b"/annex/"
_SEPARATORS = "\t;,|"
MISSING = {"", "n/a", "na", "nan", "#n/a", "null", "-", "?"}
_NUMBER = r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?"
# A comma or point is a thousands mark only where something else shows it: 1,400.5 or 1.400.000.
_GROUPED = (
    r"-?[1-9]\d{0,2}(?:(?P<mark>[,.])\d{3}(?=[,.])(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[,.]\d+)?"
    r"|(?:(?P<space>[ '])\d{3})+(?:[,.]\d+)?)"
)
_FORMULA = rf"(?!{_NUMBER}$)'*[=+\-@\t\r]"
_TITLE_LINES = 20


def read_text(path: str | Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252, with every line ending as a newline."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: it is past the limit of {MAX_BYTES:,} bytes for text files.")
        content = Path(path).read_bytes()
    except OSError as error:
        fix = "Fetch it with `datalad get`." if Path(path).is_symlink() else "Check the path."
        raise MissingInputError(f"{path}: {error.strerror}. {fix}") from error
    if content.startswith(_ANNEX_POINTER):
        raise MissingInputError(f"{path}: its content is not here. Fetch it with `datalad get`.")
    # The library scores how much a sample looks like prose, and by that would take the UTF-8 of
    # "±3" for Windows-1252. With a sample of one character, valid UTF-8 is always read as such.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path}: it is not text in UTF-8, UTF-16 or Windows-1252. If it is a workbook, save "
            'its sheet as "CSV UTF-8".'
        )
    return io.StringIO(str(match), newline=None).read()


def is_annex_pointer(path: str | Path) -> bool:
    """Whether this is what an unlocked DataLad clone holds in place of a file."""
    with Path(path).open("rb") as file:
        return file.read(len(_ANNEX_POINTER)) == _ANNEX_POINTER


def read_json(path: str | Path) -> dict[str, Any]:
    if not isinstance(content := parse_json(read_text(path), path), dict):
        raise InputError(f"{path}: it must hold one JSON object, in braces.")
    return content


def parse_json(text: str, path: str | Path) -> Any:
    """Any JSON value. A fault is said to be in `path`."""

    def whole_number(digits: str) -> int:
        if len(digits) > _MAX_DIGITS:
            raise InputError(
                f"{path}: the number {digits[:12]}... has {len(digits):,} digits. Correct it there."
            )
        return int(digits)

    try:
        return json.loads(text, parse_int=whole_number)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: it is not valid JSON ({error}). Correct it there.") from error


def write_json(path: str | Path, content: dict[str, Any]) -> None:
    """Write strict JSON: numpy values as plain ones, NaN and infinity as null."""
    text = json.dumps(plain(content), indent=2, ensure_ascii=False)
    with naming_file(path):
        Path(path).write_text(text + "\n", "utf-8")


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@lru_cache(maxsize=2**16)
def column_key(name: str) -> str:
    """A column's name without letter case, spaces and punctuation, to match it by."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_table(
    path: str | Path, required: Iterable[str] = (), keep: Iterable[str] = ()
) -> pd.DataFrame:
    """Read a table as stripped text, with None for missing cells and line numbers as the index.

    Cells may be separated by tabs, semicolons, commas or bars, and title lines and empty rows
    are skipped. The header is the first line that has all `required` columns, in any letter
    case; they come back spelled as asked. Use `numbers` for numeric columns.

    Spellings in `keep`, such as "-", stay text where they would otherwise count as missing.
    """
    text, spelling = read_text(path), {column_key(name): name for name in required}
    try:
        separator, start = _find_header(path, text, spelling)
        (_, header), *rows = [row for row in _rows(text, separator) if row[0] >= start]
    except csv.Error as error:
        raise InputError(f"{path}: it cannot be read as a table ({error}).") from error
    names = [spelling.get(column_key(name), name) for name in header]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path}: the column {twice[0]} appears twice. Rename or remove one.")
    if len(rows) * len(names) > max(_MAX_FILLED_CELLS, len(text)):
        raise InputError(
            f"{path}: its header has {len(names):,} columns, but most of its {len(rows):,} rows "
            "have far fewer cells. Check the header, and remove the columns that are empty."
        )
    for line, cells in rows:
        if any(cells[len(names) :]) or any("\n" in c and separator in c for c in cells):
            raise InputError(
                f"{path}, line {line}: its cells do not fit the header's {len(names)} columns. "
                "Look for a stray separator or quotation mark."
            )
    missing, width = MISSING - {text.casefold() for text in keep if text}, len(names)
    values = [
        [_cell(cell, missing) for cell in cells[:width]] + [None] * (width - len(cells))
        for _, cells in rows
    ]
    table = pd.DataFrame(values, [line for line, _ in rows], names, dtype=object)
    return table[[name for name in names if name]]


def _rows(text: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cells := [unicodedata.normalize("NFKC", cell).strip() for cell in row]):
            yield reader.line_num, cells


def _find_header(path: str | Path, text: str, required: dict[str, str]) -> tuple[str, int]:
    """The separator and line of the header: the first with most names, and those required."""
    top = "\n".join(text.split("\n", _TITLE_LINES)[:_TITLE_LINES])
    lines = [(sep, line, cells) for sep in _SEPARATORS for line, cells in _rows(top, sep)]
    if not lines:
        raise InputError(f"{path}: the table is empty.")
    fitting = [row for row in lines if set(required) <= set(map(column_key, row[2]))]
    if required:
        lines = [row for row in fitting if row[1] == min(r[1] for r in fitting)] or lines
    separator, line, cells = max(lines, key=lambda row: sum(map(_is_word, row[2])))
    if not fitting:
        absent = [name for key, name in required.items() if key not in map(column_key, cells)]
        raise MissingColumnError(
            f"{path}: it has no column {', '.join(absent)}. It has {', '.join(cells[:30])}."
        )
    return separator, line


def _is_word(text: str) -> bool:
    return bool(text) and parse_number(text) is None


def _cell(text: str, missing: set[str]) -> str | None:
    if text.casefold() in missing:
        return None
    return text[1:] if text[0] == "'" and re.match(_FORMULA, text[1:]) else text


@lru_cache(maxsize=2**16)
def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None. Thousands may be set apart."""
    if grouped := re.fullmatch(_GROUPED, text):
        text = text.replace(grouped["mark"] or grouped["space"], "")
    text = text.replace(",", ".").replace("−", "-")
    return float(text) if re.fullmatch(_NUMBER, text) and math.isfinite(float(text)) else None


def numbers(column: pd.Series, path: str | Path) -> pd.Series:
    """A column of `read_table` as floats, with NaN for missing cells."""
    cells = column.dropna()
    values = cells.map(parse_number).astype(float)
    values[np.array(_doubtful(cells), bool)] = np.nan
    if values.isna().any():
        line = values.index[values.isna()][0]
        raise InputError(
            f"{path}, line {line}, column {column.name}: {cells[line]!r} is not one plain number. "
            "Write it with a decimal point, and without units or thousands separators."
        )
    return values.reindex(column.index)


def _doubtful(cells: pd.Series) -> list[bool]:
    """1,234 may be a thousand or about one; so may 1.234, in a column with decimal commas."""
    either = [bool(re.fullmatch(r"-?[1-9]\d{0,2}[,.]\d{3}", text)) for text in cells]
    plain = [text for text, unclear in zip(cells, either, strict=True) if not unclear]
    has_commas = any(re.fullmatch(r"[^,]*,\d+", text) for text in plain)
    has_point_groups = any(re.fullmatch(r"[^.]*(\.\d{3}){2,}", text) for text in plain)
    mark = "." if has_commas or has_point_groups else ","
    return [unclear and mark in text for text, unclear in zip(cells, either, strict=True)]


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    """Write a BIDS TSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    inert = table.rename(columns=_inert)
    for name in inert.select_dtypes(exclude=["number", "bool"]):
        inert[name] = inert[name].map(_inert)
    with naming_file(path):
        inert.to_csv(
            path, sep="\t", index=False, na_rep="n/a", float_format="%.8g", lineterminator="\n"
        )


def read_own_table(
    path: str | Path, text: Iterable[str] = (), is_wanted: Callable[[str], bool] | None = None
) -> pd.DataFrame:
    """A table from `write_table`. The `text` columns stay text, even where they hold numbers.

    With `is_wanted`, only the columns whose names pass it are read.
    """
    types = dict.fromkeys(text, str)
    table = pd.read_csv(
        path, sep="\t", na_values="n/a", keep_default_na=False, dtype=types, usecols=is_wanted
    )
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].replace(f"^'(?={_FORMULA})", "", regex=True)
    return table


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = " ".join(value.split()) or "n/a"
    return f"'{text}" if re.match(_FORMULA, text) else text
