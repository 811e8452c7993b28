"""Settings that say how to read and write a model file."""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from engine.formats import FORMATS
from engine.settings import About, Settings

if TYPE_CHECKING:
    ReadFormat: TypeAlias = str
    WrittenFormat: TypeAlias = str
else:
    ReadFormat = Literal["auto", *FORMATS]
    WrittenFormat = Literal["auto", *(row.name for row in FORMATS.values() if row.written)]

Header = Annotated[Literal["auto", "yes", "no"], About("Whether a table's first row names its columns.")]
Encoding = Annotated[str, About("The text's encoding, if it is not UTF-8, as in cp1252.")]
Sheet = Annotated[str, About("A workbook's sheet, by name or by number from 1.")]


class Reading(Settings, frozen=True):
    beta: Annotated[
        float, About("Multiplies the file's w, θ and offset.", "β", low=0, high=1e9, step=0.05, usual=(0, 2))
    ] = 1.0
    format: Annotated[ReadFormat, About("The file's format, in place of the guess.")] = "auto"
    convention: Annotated[
        Literal["auto", "coupling", "energy", "maxcut", "qubo"],
        About("What the numbers mean; auto takes them for w and θ."),
    ] = "auto"
    spins: Annotated[
        Literal["auto", "pm1", "01"], About("Whether the file's variables are ±1 (pm1) or 0 and 1 (01).")
    ] = "auto"
    pairs: Annotated[
        Literal["auto", "once", "twice"],
        About("How often a listed pair counts: twice if it is one triangle of a symmetric Q."),
    ] = "auto"
    maximize: Annotated[bool, About("The QUBO or the energy is to be maximised, so p ∝ exp(+E).")] = False
    fields: Annotated[str, About("A separate file that holds θ.")] = ""
    evidence: Annotated[str, About("A UAI evidence file; none ignores the one beside the model.")] = ""
    symmetrize: Annotated[bool, About("Average w with its transpose.")] = False
    diagonal: Annotated[
        Literal["auto", "fields", "ignore"],
        About("What a matrix's diagonal holds; auto asks unless it is 0."),
    ] = "auto"
    columns: Annotated[str, About("An edge table's columns for i, j and w, as in from,to,score.")] = ""
    header: Header = "auto"
    case: Annotated[
        Literal["auto", "keep", "ignore"],
        About("Whether names that differ only in case are two spins or one."),
    ] = "auto"
    decimal: Annotated[Literal["auto", "point", "comma"], About("A table's decimal mark.")] = "auto"
    encoding: Encoding = ""
    sheet: Sheet = ""
    variable: Annotated[str, About("The array that holds w, and perhaps that of θ, as in Jout,hout.")] = ""
    slice: Annotated[int | None, About("Which matrix of a stack to take, counted from 0.", low=0)] = None
    triangle: Annotated[
        Literal["auto", "upper", "lower"], About("The triangle of w that a flat list gives, row by row.")
    ] = "auto"

    @property
    def counts_both_triangles(self) -> bool:
        """Whether the entries i, j and j, i are two terms, rather than one that is listed twice."""
        return self.convention == "qubo" and self.pairs != "twice"


class Writing(Settings, frozen=True):
    format: Annotated[WrittenFormat, About("The format to write, in place of the suffix's.")] = "auto"
