"""Excel's .xlsx: one sheet, as the text of a table split by tabs."""

import csv
import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zipfile import ZipFile

from engine.errors import SettingError, suggestion
from engine.formats.arrays.binary import require_entries
from engine.formats.source import Source
from engine.formats.tables.numerals import is_number
from engine.wording import shown


def sheet_text(source: Source, of_numbers: bool = True) -> str:
    """A table `of_numbers` is on the sheet that has any. Another may be on any sheet that is not empty."""
    with source.decoding("an .xlsx workbook"), source.open() as file, warnings.catch_warnings():
        from openpyxl import load_workbook

        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which hold no cells
        with ZipFile(file) as archive:
            source.require_bytes(sum(member.file_size for member in archive.infolist()))
        # A formula's value is stored beside it, and openpyxl gives only one of the two at a time.
        book, computed = (load_workbook(file, read_only=True, data_only=only) for only in (False, True))
        for sheet in (*book.worksheets, *computed.worksheets):
            sheet.reset_dimensions()  # programs state them wrongly, which would drop rows
        sheet = _chosen(source, book.worksheets, of_numbers)
        source.resolved["sheet"] = sheet.title
        results: Iterator[Any] = computed[sheet.title].values
        read = cells = 0
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        for line, row in enumerate(sheet.rows, 1):
            cells += len(row) + 1
            require_entries(source, (line, len(row)), cells - 2 * line, line)
            values = [cell.value for cell in row]
            if formulas := [place for place, cell in enumerate(row) if cell.data_type == "f"]:
                values, read = list(next(islice(results, line - read - 1, None))), line
                if any(values[place] is None for place in formulas):
                    raise source.error("a formula has no value. Save the workbook from a spreadsheet.", line)
            writer.writerow(values if any(value is not None for value in values) else ())
    return text.getvalue()


def _chosen(source: Source, sheets: list[Any], of_numbers: bool) -> Any:
    numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    if name := source.reading.sheet:
        known = {sheet.title: sheet for sheet in sheets} | numbered
        if name not in known:
            raise SettingError(f"{source.path} has no sheet {name!r}. {suggestion(name, known)}", "sheet")
        return known[name]
    filled = {
        number: sheet
        for number, sheet in numbered.items()
        if any(
            is_number(str(value)) or str(value)[:1] == "=" if of_numbers else value is not None
            for row in sheet.values
            for value in row
        )
    }
    if len(filled) > 1:
        choices = {f"sheet={number}": f"read {shown(sheet.title)} alone" for number, sheet in filled.items()}
        raise source.question(f"the workbook has several sheets{' with numbers' * of_numbers}.", choices)
    return next(iter(filled.values()), sheets[0])
