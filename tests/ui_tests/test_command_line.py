import csv
import json
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.experiments.presets import PRESETS
from engine.families import FAMILIES
from engine.methods import METHODS
from isingtui.cli import output
from tests.truth import brute_force
from tests.ui_tests.command import isingtui


def document(*words):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(isingtui(*words, "--json").stdout, parse_constant=refuse)


def process(*words, **env):
    command = [sys.executable, "-m", "isingtui", *words]
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | env)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_solve_gives_the_python_apis_numbers_at_full_precision():
    found = document("solve", "gaussian", "n=9", "seed=3", "smoothing=0.7", "--correlations")
    model = engine.generate("gaussian", n=9, seed=3)
    truth, bp = brute_force(model), engine.solve(model, "bp", smoothing=0.7, seed=3)
    assert (found["model"]["n"], found["model"]["edges"], found["model"]["labels"][8]) == (9, 36, "8")
    assert (found["reference"], found["refused"]) == ("exact", {})
    assert set(found["results"]) == {"exact", "mf", "bp", "annealed"}
    assert found["results"]["bp"]["means"] == bp.means.tolist()
    assert found["results"]["bp"]["log_z_error"] == pytest.approx(bp.log_z - truth.log_z)
    np.testing.assert_allclose(found["results"]["exact"]["correlations"], truth.correlations, atol=1e-12)
    assert found["results"]["exact"]["edge_correlations"][0] == [
        0,
        1,
        pytest.approx(truth.correlations[0, 1]),
    ]
    assert found["bracket"]["lower"] < truth.log_z < found["bracket"]["upper"]
    assert document(*shlex.split(found["command"])[1:])["results"]["bp"]["log_z"] == bp.log_z


def test_solve_for_people():
    printed = isingtui("solve", "chain", "n=5", "--methods", "bp", "--correlations").stdout
    for expected in (f"{math.log(32 * math.cosh(0.4) ** 4):.6f}", "Convergence", f"{math.tanh(0.4):+.5f}"):
        assert expected in printed


def test_some_refusals_are_not_a_failure_but_all_are():
    found = document("solve", "gaussian", "n=200", "beta=0.3")
    assert found["reference"] == "annealed"
    assert "annealed" in found["refused"]["exact"]
    assert found["noise_floor"]["rms_means"] > 0
    assert "annealed" in isingtui("solve", "gaussian", "n=60", "--methods", "exact", status=2).stderr


def test_a_run_that_does_not_converge_says_so_and_succeeds():
    result = isingtui("solve", "gaussian", "n=8", "max_iterations=3", "--methods", "mf")
    assert "not converged" in result.stdout
    assert "max_iterations" in result.stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("solve gaussian --beta 1.5", "Write beta=1.5"),
        ("solve gaussian --max-iterations=9", "Write max_iterations=9"),
        ("solve gaussian --metods mf", "Did you mean --methods"),
        ("solve gaussian methods=mf", "Write --methods mf"),
        ("solve gaussian bta=1", "Did you mean beta"),
        ("solve gaussian beta 1", "name=value"),
        ("solve gaussian beta=0.1,0.2", "must be a number"),
        ("solve gausian", "Did you mean gaussian"),
        ("solve gaussian --methods bpp", "Did you mean bp"),
        ("solve gaussian --methods map", "Choose from: auto"),
        ("solve kagome side=6", "neither a file nor a family"),
        ("kagome side=6", "neither a command, a family nor a file"),
        ("solve gaussian --workers 0", "workers must be"),
        ("solve gaussian --export no/such/x.png", "no folder"),
        ("solve", "Name a model"),
        ("solv", "Did you mean solve"),
        ("figure1", "isingtui sweep figure1"),
        ("sweep figure3", "Did you mean figure"),
        ("sweep figure1 --export x.doc", ".pdf"),
        ("sweep figure1 --plots rms_mean", "Did you mean rms_means"),
        ("sweep figure1 --out a.csv --export a.csv", "inputs"),
        ("sample chain --out x.png", "cannot be written as 'x.png'. End the name in .npy or .csv."),
        ("sample chain --out x.npy chans=3", "Did you mean chains"),
        ("convert chain --out x.npz smoothing=0.1", "Nothing here uses smoothing"),
        ("open missing.run", "missing.run"),
        ("list gausian", "Did you mean gaussian"),
    ],
)
def test_bad_input_gets_advice_and_status_2(words, advice):
    result = isingtui(*words.split(), status=2)
    assert advice in result.stderr
    assert result.stdout == ""


def test_a_sweep_its_run_file_and_its_exports(tmp_path):
    words = ["sweep", "signed", "n=6", "beta=0.2:1:3", "c=0.3,0.6", "--instances", 4, "--out", "a.run"]
    rows = document(*words)["rows"]
    assert [(row["beta"], row["c"], row["method"]) for row in rows[:3]] == [
        (0.2, 0.3, "mf"),
        (0.2, 0.3, "bp"),
        (0.6, 0.3, "mf"),
    ]
    assert "Error of the means" in isingtui(*words, "--export", "a.svg").stdout
    assert "c=0.6" in (tmp_path / "a.svg").read_text()
    isingtui("export", "a.run", "--out", "summary.csv")
    summary = list(csv.DictReader((tmp_path / "summary.csv").open()))
    assert [float(row["rms_means_mean"]) for row in summary] == [row["rms_means_mean"] for row in rows]
    assert document(*shlex.split(summary[0]["command"])[1:])["rows"][5]["log_z_mean"] == rows[5]["log_z_mean"]
    isingtui("export", "a.run", "--out", "each.json", "--per-instance")
    each = json.loads((tmp_path / "each.json").read_text())["rows"]
    assert len(each) == 48
    assert np.mean([row["rms_means"] for row in each[:4]]) == pytest.approx(rows[0]["rms_means_mean"])


def test_count():
    found = document("count", "chain", "n=12", "beta=0.3")
    for method in ("annealed", "telescoping", "naive", "self-reduction"):
        result = found["results"][method]
        assert result["converged"]
        assert result["log_z"] == pytest.approx(math.log(2**12 * math.cosh(0.3) ** 11), abs=0.08)
    assert "Estimates of log Z" in isingtui("count", "chain", "n=12", "beta=0.3").stdout


def test_samples_are_the_same_in_both_formats_and_in_python(tmp_path):
    for name in ("s.npy", "s.csv"):
        isingtui("sample", "tree", "n=5", "chains=70", "seed=2", "clamp=1:-1", "--out", name)
    model = engine.generate("tree", n=5, seed=2).clamped({1: -1})
    spins = engine.sample(model, chains=70, seed=2).spins
    np.testing.assert_array_equal(np.load("s.npy"), spins)
    np.testing.assert_array_equal(np.loadtxt("s.csv", delimiter=",", skiprows=1), spins)


def test_mixing():
    found = document("mixing", "chain", "n=8", "periodic=true", "beta=0.3")
    assert found["norm"] == pytest.approx(0.537049566998)
    assert found["gap"] == pytest.approx(found["gap_bound"]) == pytest.approx(0.057868804125)
    assert found["dobrushin_beta"] is None
    assert document("mixing", "curie-weiss", "n=1000", "beta=2")["log_gap"] == pytest.approx(
        -334.668642997386
    )
    # On a torus each of the four influences is ½ tanh 2β.
    crossing = f"reaches 1 at β = {math.atanh(0.5) / 2:.4g}"
    assert crossing in isingtui("mixing", "lattice", "periodic=true").stdout


def test_convert_keeps_z_and_says_how_it_read():
    isingtui("convert", "gaussian", "n=5", "--out", "m.uai")
    assert "UAI" in isingtui("convert", "m.uai", "beta=0.5", "--out", "m.npz").stderr
    assert "matrix table" in isingtui("convert", "m.npz", "--out", "m.csv", "--matrix").stderr
    expected = brute_force(engine.generate("gaussian", n=5, beta=0.5)).log_z
    assert document("solve", "m.npz", "--methods", "exact")["results"]["exact"]["log_z"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "words",
    ["convert m.csv beta=2 --out", "solve m.csv --export", "sample m.csv --out", "sweep m.csv --export"],
)
@pytest.mark.parametrize("victim", ["./m.csv", "h.csv"])
def test_no_command_writes_over_its_inputs(words, victim, tmp_path):
    files = {"m.csv": "0,1\n1,0\n", "h.csv": "0.1\n0.2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert "inputs" in isingtui(*words.split(), victim, "fields=h.csv", status=2).stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_labels_stay_text(tmp_path):
    (tmp_path / "net.csv").write_text("source,target,weight\n[red]a,:smile:\x1b[2Jb,0.5\n")
    printed = isingtui("solve", "net.csv", "--methods", "exact").stdout
    assert "[red]a" in printed
    assert ":smile: [2Jb" in printed


def test_how_a_file_was_read_is_said_again_after_a_long_table(tmp_path, monkeypatch):
    monkeypatch.setattr(output.stdout, "height", 24)
    for n, times in ((5, 1), (30, 2)):
        engine.save(engine.generate("chain", n=n), path := tmp_path / f"{n}.uai")
        assert isingtui("solve", path, "--methods", "exact").stderr.count("UAI Markov network") == times


def test_list_names_everything():
    printed = isingtui("list").stdout
    for name in (*FAMILIES, *METHODS, *PRESETS, "smoothing=0.5", "convention"):
        assert name in printed
    assert "at least 0 and below 1" in isingtui("list", "bp").stdout
    assert document("list")["families"]["signed"]["settings"]["c"]["default"] == 0.5


def test_with_no_terminal_it_names_the_commands_to_use():
    result = process()
    assert result.returncode == 2
    assert b"isingtui solve" in result.stderr


def test_help_and_version_import_nothing_heavy():
    result = process("--help", PYTHONPROFILEIMPORTTIME="1")
    assert b"sweep" in result.stdout
    for heavy in (b"numpy", b"numba", b"textual", b"rich.console"):
        assert heavy not in result.stderr
    assert "Usage: isingtui open RUN [OPTIONS]" in (shown := isingtui("open", "--help").stdout)
    assert "<" not in shown + isingtui("sweep", "--help").stdout
    assert isingtui("--version").stdout.startswith("isingtui 0.")


@pytest.mark.parametrize(
    ("line", "offer"),
    [
        ("sw", "sweep"),
        ("sweep fig", "figure1"),
        ("solve lattice sid", "side="),
        ("solve chain --methods mf,ann", "mf,annealed"),
    ],
)
def test_shell_completion(line, offer):
    asked = {
        "_ISINGTUI_COMPLETE": "complete_bash",
        "COMP_WORDS": f"isingtui {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    assert offer in process(**asked).stdout.decode().split()


def test_output_to_an_ascii_terminal_has_no_escapes():
    printed = process("solve", "chain", "--methods", "bp", PYTHONIOENCODING="ascii").stdout.decode("ascii")
    assert "RMS X" in printed
    assert "\\u" not in printed
    assert "?" not in printed


def test_a_command_starts_no_threads_for_blas():
    probe = (
        "import atexit, isingtui.cli, threadpoolctl as pools\n"
        "atexit.register(lambda: print(max(pool['num_threads'] for pool in pools.threadpool_info())))\n"
        "isingtui.cli.main()"
    )
    words = [sys.executable, "-c", probe, "solve", "gaussian", "n=4", "--methods", "mf"]
    assert subprocess.check_output(words, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}).split()[-1] == b"1"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("words", ["list", "list --json", "--help"])
def test_output_that_cannot_be_written_ends_without_a_traceback(words):
    def ending(stdout):
        done = subprocess.run(
            [sys.executable, "-m", "isingtui", *words.split()], stdout=stdout, stderr=subprocess.PIPE
        )
        return done.returncode, done.stderr.decode()

    with Path("/dev/full").open("w") as full:
        assert ending(full) == (2, "Error: Cannot write the output: No space left on device.\n")
    reader, writer = os.pipe()
    os.close(reader)
    assert ending(writer) == (1, "")
    os.close(writer)


def test_an_image_does_not_depend_on_how_matplotlib_is_set_up(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: no such font\n")
    done = process("mixing", "chain", "n=3", "--export", "a.svg", MPLBACKEND="no such backend")
    assert (done.returncode, done.stderr) == (0, b"Wrote a.svg\n")
    assert "Dobrushin's condition</text>" in (tmp_path / "a.svg").read_text()
