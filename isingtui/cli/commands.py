"""The commands and their options. Each imports its module when run, so that `--help` is instant."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

from isingtui.cli import completion

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
HELP_COLUMN = 22
OUT = ("--out", "--export")
"""A command that writes only one file takes either name for it."""
STATES_FILE = typer.Option(*OUT, metavar="FILE", help="A .npy or .csv file, with a row for each state.")


class Command(TyperCommand):
    """Its help spells the arguments as they are typed, and not as Python's types."""

    def collect_usage_pieces(self, _: Any) -> list[str]:
        return [*(str(one.metavar) for one in self.params if isinstance(one, TyperArgument)), "[OPTIONS]"]

    def format_options(self, context: Any, formatter: Any) -> None:
        with formatter.section("Arguments and options"):
            formatter.write_dl(
                [
                    (str(one.metavar), one.help)
                    if isinstance(one, TyperArgument)
                    else one.get_help_record(context)
                    for one in self.get_params(context)
                ],
                col_max=HELP_COLUMN,
            )


def _command(name: str, lenient: bool = True) -> Callable[[Callable[..., None]], object]:
    """If `lenient`, unknown options reach `arguments.split`, which answers `--beta 1` with its spelling."""
    return app.command(name, cls=Command, context_settings={"ignore_unknown_options": lenient})


class Statistic(StrEnum):
    auto = "auto"
    mean = "mean"
    median = "median"


Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="MODEL [name=value ...]",
        help="A family, such as gaussian or lattice, or a file; then settings. See: isingtui list",
        show_default=False,
        autocompletion=completion.words,
    ),
]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="The run file of a sweep, as its --out wrote it.")]
Methods = Annotated[
    str | None,
    typer.Option(
        metavar="A,B", help="The methods to run. See: isingtui list", autocompletion=completion.methods
    ),
]
Observables = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Also find these, such as energy. See: isingtui list",
        autocompletion=completion.observables,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print strict JSON at full precision.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Threads. Default: the cores allowed.")]
Export = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a .csv, .json, .png, .svg or .pdf file.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Sweep on Dask: a scheduler's address, or local.")
]
Spread = Annotated[
    Statistic,
    typer.Option(
        metavar="NAME",
        show_default=False,
        help="mean (± sd) or median (with quartiles). Default: auto, the median for χ and times.",
    ),
]
PerInstance = Annotated[
    bool, typer.Option("--per-instance", help="Export a row for each instance, not the summary.")
]
Plots = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="What to plot. Default: any observables, else rms_means,iterations,rms_correlations.",
    ),
]


def _load_plugins(context: typer.Context, files: list[str] | None) -> None:
    """Completing a command line runs no file that it names. What they print is no part of the results."""
    from engine.plugins.loading import load_file, load_installed

    with redirect_stdout(sys.stderr):
        load_installed(lambda complaint: typer.echo(complaint, err=True))
        for file in () if context.resilient_parsing else files or ():
            load_file(file)


Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        help="Run this Python file, which registers methods or families.",
        callback=_load_plugins,
    ),
]


def with_default_command(words: list[str]) -> list[str]:
    """`isingtui gaussian n=30` is short for `isingtui explore gaussian n=30`."""
    first = 2 * len([*takewhile("--plugin".__eq__, words[::2])])  # these may come before the command
    words = words[first:] + words[:first]
    own = {"-h", "--help", "--version", "--install-completion", "--show-completion", *names()}
    return words if (words and words[0] in own) or "_ISINGTUI_COMPLETE" in os.environ else ["explore", *words]


def names() -> list[str]:
    return [command.name for command in app.registered_commands if command.name]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"isingtui {version('isingtui')}")
        raise typer.Exit


@app.callback()
def isingtui(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Explore inference on Ising models. With no command, the explorer opens.

    \b
      isingtui
      isingtui lattice side=12 beta=0.45
      isingtui solve gaussian n=24 beta=1.5 smoothing=0.7
      isingtui sweep figure1 --export figure1.pdf
      isingtui count grid.uai --json
      isingtui ground-state graph.txt convention=maxcut
      isingtui fit votes.csv --out model.csv
      isingtui sample lattice side=64 bonds=gaussian count=1000 --out glass.npy
    """


@_command("explore")
def explore(
    words: Words = None, workers: Workers = None, scheduler: Scheduler = None, _: Plugins = None
) -> None:
    """Open the explorer on a model. The default command.

    With no MODEL, it comes back where it left off.

    \b
      isingtui explore lattice side=12 beta=0.45
      isingtui explore grid.uai
    """
    from isingtui.cli import explore

    explore.run(words or [], workers, scheduler, names())


@_command("solve")
def solve(
    words: Words = None,
    methods: Methods = None,
    observables: Observables = None,
    correlations: Annotated[bool, typer.Option("--correlations", help="Print the correlations.")] = False,
    workers: Workers = None,
    export: Export = None,
    json: Json = False,
    _: Plugins = None,
) -> None:
    """Compare methods on one model. By default: exact, mf, bp and annealed.

    T=1.5:3.5:41 gives observables across temperatures, by default from mf, bp and tempering.

    \b
      isingtui solve gaussian n=24 beta=1.5
      isingtui solve grid.uai --methods exact,bp,trw --export grid.pdf
    """
    from isingtui.cli import solve

    solve.run("solve", words or [], methods, observables, correlations, workers, export, json)


@_command("sweep")
def sweep(
    words: Words = None,
    methods: Methods = None,
    observables: Observables = None,
    instances: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Random models at each point. Default: 100, or the preset's.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Save as it goes in this run file, or resume it.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    export: Export = None,
    per_instance: PerInstance = False,
    statistic: Spread = Statistic.auto,
    plots: Plots = None,
    json: Json = False,
    _: Plugins = None,
) -> None:
    """Compare methods over many models. MODEL may be a preset, such as figure1, a folder, or files.

    Any numeric setting takes a list (c=0.2,0.5,1) or start:stop:count (beta=0.1:2:20). The first such is
    the x axis, and further ones give a curve each. The default methods are mf and bp.

    \b
      isingtui sweep figure1 --export figure1.pdf
      isingtui sweep signed beta=0.1:1:10 c=0.2,0.6 --instances 30
    """
    from isingtui.cli import sweep

    output = sweep.Output(export, json, per_instance, statistic.value, plots)
    sweep.run(words or [], methods, observables, output, instances, workers, out, scheduler)


@_command("count")
def count(
    words: Words = None,
    methods: Methods = None,
    workers: Workers = None,
    export: Export = None,
    json: Json = False,
    _: Plugins = None,
) -> None:
    """Estimate log Z, with error bars. By default: annealed, telescoping, naive and self-reduction.

    epsilon=0.05 is the relative error in Z to aim for.

    \b
      isingtui count lattice side=12 epsilon=0.01 --methods annealed
    """
    from isingtui.cli import solve

    solve.run("count", words or [], methods, None, False, workers, export, json)


@_command("sample")
def sample(
    out: Annotated[Path, STATES_FILE],
    words: Words = None,
    workers: Workers = None,
    _: Plugins = None,
) -> None:
    """Draw states of a model to a file.

    They are independent, and exact where that is affordable. count=256 says how many. Setting chains or
    sweeps asks for Glauber dynamics, and steps for a time series. See: isingtui list sample

    \b
      isingtui sample lattice side=16 count=1000 --out states.npy
    """
    from isingtui.cli import sample

    sample.run(words or [], out, workers)


@_command("ground-state")
def ground_state(
    words: Words = None,
    out: Annotated[Path | None, STATES_FILE] = None,
    workers: Workers = None,
    json: Json = False,
    _: Plugins = None,
) -> None:
    """Find the lowest states: a maximum cut, or a QUBO's optimum.

    count=5 asks for five. They are proven where max_work allows, and else the best that annealing finds.
    See: isingtui list ground-state

    \b
      isingtui ground-state graph.txt convention=maxcut --out cut.csv
      isingtui ground-state lattice side=12 bonds=gaussian count=5
    """
    from isingtui.cli import ground_state

    ground_state.run(words or [], out, workers, json)


@_command("fit")
def fit(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA [name=value ...]",
            help="A table with a row for each observation, and settings. See: isingtui list fit",
            show_default=False,
        ),
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Any of auto (the default), exact, sampling, pseudolikelihood, mf, tap and bp.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the first method's model, as .csv, .npz or .uai."),
    ] = None,
    workers: Workers = None,
    export: Export = None,
    json: Json = False,
) -> None:
    """Fit a model to data, and check it. By default: maximum likelihood, where that is affordable.

    \b
      isingtui fit votes.csv --out model.csv
      isingtui fit votes.csv sparse=true bootstrap=100 --export fit.pdf
    """
    from isingtui.cli import fit

    fit.run(words or [], methods, out, workers, export, json)


@_command("mixing")
def mixing(
    words: Words = None, workers: Workers = None, export: Export = None, json: Json = False, _: Plugins = None
) -> None:
    """Check Dobrushin's condition and find the spectral gap.

    \b
      isingtui mixing curie-weiss beta=1.2 --export mixing.pdf
    """
    from isingtui.cli import mixing

    mixing.run(words or [], workers, export, json)


@_command("convert")
def convert(
    out: Annotated[
        Path,
        typer.Option(*OUT, metavar="FILE", help="Its suffix names the format, such as .csv, .npz or .uai."),
    ],
    words: Words = None,
    matrix: Annotated[
        bool, typer.Option("--matrix", help="Write a table as a matrix, not as edges.")
    ] = False,
    _: Plugins = None,
) -> None:
    """Write a model to a file. format= names the input's format, where the guess is wrong.

    \b
      isingtui convert grid.uai --out grid.csv
      isingtui convert lattice side=8 --out lattice.uai
    """
    from isingtui.cli import convert

    convert.run(words or [], out, matrix)


@_command("open", lenient=False)
def open_run(run: Run, workers: Workers = None, scheduler: Scheduler = None, _: Plugins = None) -> None:
    """Open the explorer on a finished or a running sweep."""
    from isingtui.cli import explore

    explore.open_run(run, workers, scheduler)


@_command("export", lenient=False)
def export(
    run: Run,
    out: Annotated[Path, typer.Option(*OUT, metavar="FILE", help="A .csv, .json, .png, .svg or .pdf file.")],
    per_instance: PerInstance = False,
    statistic: Spread = Statistic.auto,
    plots: Plots = None,
    _: Plugins = None,
) -> None:
    """Write a sweep's numbers or figures to a file.

    \b
      isingtui export signed.run --out signed.pdf --plots rms_means,log_z_error
    """
    from isingtui.cli import sweep

    sweep.export_run(run, sweep.Output(out, False, per_instance, statistic.value, plots))


@_command("list", lenient=False)
def list_all(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="One to describe in full; or the command sample, ground-state or fit."
        ),
    ] = None,
    json: Json = False,
    _: Plugins = None,
) -> None:
    """List families, methods, formats and their settings.

    It also lists the observables and the presets.

    \b
      isingtui list
      isingtui list lattice
    """
    from isingtui.cli import catalogue

    catalogue.run(name, json)
