"""`fit`: models from a table of observations, side by side."""

from pathlib import Path

import engine
from engine.errors import SettingError, SizeError
from engine.fitting import FIT_METHODS
from engine.fitting.comparison import FitComparison, FitRequest, compare_fits
from engine.formats import WRITTEN_SUFFIXES
from engine.progress import Job
from isingtui.cli import arguments, output
from isingtui.cli.meter import ProgressMeter
from isingtui.figures import fit as figures
from isingtui.reports import fit as reports
from isingtui.reports.export import require_target

LISTED_COUPLINGS = 10


def run(
    words: list[str],
    methods: str | None,
    out: Path | None,
    workers: int | None,
    target: Path | None,
    as_json: bool,
) -> None:
    if not words or ("=" in words[0] and not Path(words[0]).is_file()):
        raise SettingError("Name a table of data first, as in: isingtui fit votes.csv")
    request = FitRequest.parse(*arguments.split(words), arguments.names(methods))
    if out:
        require_target(out, WRITTEN_SUFFIXES)
    if target:
        require_target(target)
        if out and out.resolve() == target.resolve():
            raise SettingError("--out and --export name one file. Give each its own.")
    for written in (out, target):
        arguments.require_apart(written, Path(request.source), {"fields": request.assessing.graph})
    with ProgressMeter("Reading") as meter:
        job = Job(workers, meter.update)
        data = request.read(job)
        output.note(f"Read {request.source}. {' '.join(data.notes)}".rstrip())
        saved = False
        for method, comparison in compare_fits(FitComparison.begun(request, data), job):
            meter.start(method)
            if out and not saved:  # at once, so that stopping the checks loses no fit
                saved = _save(comparison, out)
    if not comparison.leading:
        raise SizeError("\n".join(reports.notes(comparison)))
    plots = figures.figures(comparison)
    report = reports.report(comparison, plots)
    if target:
        output.write(report, target)
    if as_json:
        output.print_json(report.document(), report.command)
    else:
        output.headline(request.source, *data.summary())
        output.print_figures([plots["active"], plots["triplets"]])
        if len(couplings := reports.couplings_table(comparison, LISTED_COUPLINGS)):
            output.print_table(couplings)
            if data.spins == "01":
                output.note("For the couplings on ±1, which are a quarter of these, add spins=pm1.")
        output.print_table(reports.results_table(comparison))
        output.print_table(reports.checks_table(comparison))
        leading = comparison.outcomes[comparison.leading]
        if leading.fit and (verdict := reports.verdict(leading)):
            output.stdout.print()
            output.headline(f"The {FIT_METHODS[leading.fit.method].label} fit {verdict}.")
    for sentence in reports.notes(comparison):
        output.note(sentence)


def _save(comparison: FitComparison, out: Path) -> bool:
    """Write the leading method's model, if there is one yet."""
    if not (method := comparison.leading) or not (fit := comparison.outcomes[method].fit):
        return False
    engine.save(fit.model, out)
    doubt = "" if fit.converged else ", not converged"
    output.note(f"Wrote {out}: {', '.join([figures.taken(comparison, method), *fit.model.summary()])}{doubt}")
    return True
