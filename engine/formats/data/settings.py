"""Settings that say how to read a table of observations."""

from typing import Annotated, Literal

from engine.formats.settings import Encoding, Header, Sheet
from engine.settings import About, Settings


class DataReading(Settings, frozen=True):
    header: Header = "auto"
    spins_in: Annotated[
        Literal["auto", "columns", "rows"], About("Whether each spin is a column of the table or a row.")
    ] = "auto"
    columns: Annotated[str, About("The columns that are spins, by name or by number from 1.")] = ""
    ignore: Annotated[str, About("Columns to leave out.")] = ""
    counts: Annotated[str, About("The column that says how often each row was seen.")] = ""
    ones: Annotated[str, About("Values that stand for 1, as in ones=democrat,agree.")] = ""
    zeros: Annotated[str, About("Values that stand for 0. An empty cell is called blank.")] = ""
    missing: Annotated[str, About("Further values that mark a missing cell, as in missing=9,refused.")] = ""
    spins: Annotated[
        Literal["auto", "pm1", "01"], About("Whether the model speaks ±1 (pm1) or 0 and 1 (01).")
    ] = "auto"
    encoding: Encoding = ""
    sheet: Sheet = ""
    variable: Annotated[str, About("The array of a .mat or .npz file that holds the data.")] = ""
