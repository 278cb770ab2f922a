"""From a file's bytes to records: rows of a table, or mappings of JSON or YAML."""

from __future__ import annotations

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import yaml

from tilewright.errors import FileError
from tilewright.files.cases.fields import fold
from tilewright.files.cases.formats import MARKS
from tilewright.files.cases.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_YAML_NODES
from tilewright.files.cases.literals import TOO_DEEP, check_nesting, show, unique
from tilewright.files.cases.model import Malformed

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
_SPREADSHEETS = b"PK\3\4", b"\xd0\xcf\x11\xe0"  # how .xlsx and .xls files start
_HEADER_WITHIN = 50  # rows; a title and notes may stand above it
_MARKS = frozenset(map(fold, MARKS))
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_GAP = re.compile(r"(?:\s+|(?:#|//)[^\n]*)*+")  # blank space and comments between JSON values
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Record(NamedTuple):
    row: str  # "line 7", or "case 7" where lines are not known
    content: Any


def open_records(path: Path) -> Callable[[], Iterator[Record]]:
    """Reads the file once. Each call of the result goes through its records."""
    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        records = _yaml_records(path, text)
        return lambda: iter(records)
    is_json = text.startswith(("[", "{"), _skip(text, 0)) and suffix not in (".csv", ".tsv")
    if is_json or suffix in (".json", ".jsonl"):
        return lambda: _json_records(path, text)
    return lambda: _table_records(path, text)


def refusal(path: Path, row: str, cause: object) -> FileError:
    return FileError(f"{path}, {row}: {cause}")


def read_text(path: Path) -> str:
    """In whichever usual encoding it has, with plain line ends and no byte order mark."""
    try:
        with path.open("rb") as stream:
            too_long = path.stat().st_size > MAX_FILE_BYTES
            data = b"" if too_long else stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None
    if too_long or len(data) > MAX_FILE_BYTES:
        raise FileError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB; split it")
    text = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None or data.startswith(_SPREADSHEETS):
        raise FileError(f"{path} is not text; save it as CSV, JSON or YAML, in UTF-8")
    return re.sub(r"\r+\n?", "\n", str(text)).replace("\ufeff", "").rstrip("\x1a\0")


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _find_header(path: Path, text: str) -> tuple[int, str]:
    """The number of lines above it, and the delimiter."""
    for above, line in enumerate(itertools.islice(_lines(text), _HEADER_WITHIN)):
        delimiter = max(",;\t|", key=line.count)
        if delimiter in line and _MARKS.intersection(map(fold, line.split(delimiter))):
            return above, delimiter
    raise FileError(
        f"{path} has no header in its first {_HEADER_WITHIN} rows; a table of cases needs "
        "a column input_shapes, tensor_view_shapes or input_shape"
    )


def _table_records(path: Path, text: str) -> Iterator[Record]:
    above, delimiter = _find_header(path, text)
    lines, again = itertools.tee(itertools.islice(_lines(text), above, None))
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    rows, header, done = split(lines), [], 0
    try:
        for cells in rows:
            spanned = list(itertools.islice(again, rows.line_num - done))
            if any("\n" in cell for cell in cells):  # a quote left open swallows the next rows
                list(split(spanned, strict=True))
            if not done:
                header = cells
                unique((fold(name), None) for name in header if fold(name))
            elif _holds_case(cells, header):
                yield Record(f"line {above + done + 1}", _by_column(cells, header))
            done = rows.line_num
    except (csv.Error, Malformed) as error:
        fix = (
            "; check the quotes and the length of its cells" if isinstance(error, csv.Error) else ""
        )
        raise refusal(path, f"line {above + done + 1}", f"{error}{fix}") from None


def _holds_case(cells: list[str], header: list[str]) -> bool:
    """Blank rows, comments and repeats of the header do not."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_comment = len(filled) == 1 and filled[0].startswith("#")
    return bool(filled) and not is_comment and cells != header


def _by_column(cells: list[str], header: list[str]) -> dict[str, str]:
    pairs = list(itertools.zip_longest(header, cells, fillvalue=""))
    if any(cell.strip() for cell in cells[len(header) :]):
        raise Malformed(
            f"it has {len(cells)} cells under {len(header)} columns; quote cells that hold commas"
        )
    return {name: cell for name, cell in pairs if fold(name)}


def _skip(text: str, position: int) -> int:
    """The next position that is neither blank nor in a comment."""
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _json_records(path: Path, text: str) -> Iterator[Record]:
    """Values one after another, or in an array. Only one is in memory at a time."""
    decoder = json.JSONDecoder(object_pairs_hook=unique)
    position, counted, line, number = _skip(text, 0), 0, 1, 0
    in_array = text.startswith("[", position)
    position = _skip(text, position + in_array)
    while position < len(text):
        if in_array and text[position] == "]":
            in_array, position = False, _skip(text, position + 1)
            continue
        line += text.count("\n", counted, position)
        counted, number = position, number + 1
        row = f"case {number} (line {line})" if in_array else f"line {line}"
        try:
            value, position = decoder.raw_decode(text, position)
            check_nesting(value)
        except json.JSONDecodeError as error:
            cause = (
                f"it is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}"
            )
            raise refusal(path, row, cause) from None
        except RecursionError:
            raise refusal(path, row, TOO_DEEP) from None
        except (Malformed, ValueError) as error:
            raise refusal(path, row, error) from None
        yield from _unwrap(value) or [Record(row, value)]
        position = _skip(text, position)
        position = _skip(text, position + text.startswith(",", position))
    if in_array:
        raise refusal(path, f"line {line}", "the array never ends; the file seems cut short")


def _unwrap(document: Any) -> list[Record]:
    """The entries of a list, or of {"cases": [...]}."""
    if isinstance(document, dict):
        keys = {fold(str(key)): value for key, value in document.items()}
        document = None if keys.keys() & _MARKS else keys.get("cases")
    entries = document if isinstance(document, list) else []
    return [Record(f"case {number}", entry) for number, entry in enumerate(entries, 1)]


class _CaseLoader(_Loader):  # type: ignore[misc]
    """Refuses a key that is given twice, of which PyYAML would keep the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        seen = set()
        for key in keys:
            if key.value in seen:
                problem = f"the key {show(key.value)} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _yaml_records(path: Path, text: str) -> list[Record]:
    try:
        _check_yaml_size(text)
        documents = [each for each in yaml.load_all(text, _CaseLoader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise refusal(path, f"line {line}", f"it is not usable YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        # PyYAML lets Python's own errors through for a scalar that does not fit its tag.
        raise FileError(f"{path} is not valid YAML: {error}") from None
    entries = [r.content for each in documents for r in _unwrap(each) or [Record("", each)]]
    return _unwrap(entries)


def _check_yaml_size(text: str) -> None:
    """Before loading, which recurses, and in which a few aliases can stand for gigabytes."""
    nodes = 0
    open_nodes: list[list[Any]] = [[None, 0, 0]]  # anchor, nodes before it, height so far
    anchored: dict[str | None, tuple[int, int]] = {}  # size and height
    for event in yaml.parse(text, _Loader):
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append([event.anchor, nodes, 0])
            anchored[event.anchor] = 0, MAX_NESTING + 1  # until it ends, an alias is a cycle
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, height = open_nodes.pop()
            height += 1
            anchored[anchor] = nodes - before, height
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (0, 0))
            nodes += size
        nodes += 1
        open_nodes[-1][2] = max(open_nodes[-1][2], height)
        if len(open_nodes) - 1 + height > MAX_NESTING or nodes > MAX_YAML_NODES:
            too_many = f"it expands to more than the limit of {MAX_YAML_NODES:,} values"
            problem = too_many if nodes > MAX_YAML_NODES else TOO_DEEP
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
