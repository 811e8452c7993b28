"""dimod's COO text: `# vartype=SPIN` or `BINARY`, then rows of i, j and an energy. Repeated rows add up."""

from engine.formats.source import Source
from engine.formats.tables.entries import Entries
from engine.formats.tables.table import InputTable
from engine.formats.terms import SPINS
from engine.model import IsingModel


def read(source: Source) -> IsingModel:
    table = InputTable(source)
    entries = Entries.of_bare_rows(table, "#")
    entries.required_numbers(0, 10**18, "They are whole numbers from 0.")
    if not table.remarks.spins() and source.reading.spins == "auto":
        choices = {f"spins={name}": meaning for name, meaning in SPINS.items()}
        raise source.question("no line says whether its vartype is SPIN or BINARY.", choices)
    return entries.terms().model(source, table.remarks, "energy")
