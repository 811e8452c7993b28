"""Start, quit and hang-up, in a pseudo-terminal. The long waits allow for compiling; none tests speed."""

import re
import signal
import sys

import pytest

import engine
from engine.experiments.runs import read_run, recent_runs

if sys.platform == "win32":
    pytest.skip("needs a pseudo-terminal", allow_module_level=True)

from tests.terminal import Terminal

SOLVED = r"annealed .* (converged|ok)"
WAIT = 180
LEFT_FULL_SCREEN = b"\x1b[?1049l"


def test_it_starts_solved_is_silent_when_idle_and_restores_the_terminal():
    with Terminal(size=(80, 24)) as terminal:
        terminal.wait_for(SOLVED, WAIT)
        terminal.wait_for("≤ log Z ≤", WAIT)
        assert f"{engine.solve(engine.generate('gaussian')).log_z:.4f}" in terminal.text
        while terminal.watch(0.5):
            pass
        assert terminal.watch(1.2) == 0
        terminal.resize(160, 48)
        terminal.wait_for("Couplings")
        terminal.press("ctrl+c")
        terminal.wait_for_exit()
        assert terminal.process.returncode == 0
        assert LEFT_FULL_SCREEN in terminal.output


def test_a_sweep_is_saved_however_the_explorer_ends():
    """Each start carries on from the ending before it."""
    arguments, offer = ["n=8"], "Enter runs this sweep of 2,000,000"
    for ending in ("q", "hang up", "terminate", None):
        with Terminal(*arguments, size=(100, 24)) as terminal:
            if ending == "q":
                terminal.wait_for("Results")
                terminal.press("w", "down", "down", "down", "down", "100000", "enter")
            terminal.wait_for(offer, WAIT)
            if not ending:
                break
            terminal.press("enter")
            terminal.wait_for("saving in", WAIT)
            shown = int(re.search(r"([\d,]+) of 2,000,000", terminal.text)[1].replace(",", ""))
            if ending == "q":
                terminal.press("q")
            elif ending == "hang up":
                terminal.hang_up()
            else:
                terminal.process.send_signal(signal.SIGTERM)
            terminal.wait_for_exit()
            assert ending == "hang up" or b"isingtui open" in terminal.output
        (run,) = recent_runs()
        assert not run.active
        assert read_run(run.path).done >= shown
        arguments, offer = ["open", run.path] * (ending == "q"), "Enter runs the rest of this sweep"


def test_it_has_sixteen_colours_and_a_bare_start_comes_back_where_the_last_one_left_off():
    with Terminal("chain", "n=7", size=(80, 24), env={"TERM": "xterm", "COLORTERM": None}) as terminal:
        terminal.wait_for(SOLVED, WAIT)
        assert not re.search(rb"[\[;][34]8;[25];", terminal.output)
        cells = (cell for row in terminal.screen.buffer.values() for cell in row.values())
        assert len({cell.fg for cell in cells if cell.data in "◆▲"}) == 2
        terminal.press("0,35", "enter", "m", "q")
        terminal.wait_for_exit()
        assert terminal.process.returncode == 0
    with Terminal(size=(80, 24)) as terminal:
        terminal.wait_for(r"(?s)chain · 7 spins.*β +0\.35 .*true gap.*where you left off", WAIT)


def test_a_file_named_in_the_command_is_accounted_for(tmp_path):
    (tmp_path / "one.uai").write_text("MARKOV 1 2 1 1 0 2 4 6")
    (tmp_path / "one.uai.PR").write_text("PR 1")
    with Terminal(tmp_path / "one.uai", size=(160, 48)) as terminal:
        terminal.wait_for(r"log Z ≈ 2\.3026 by one\.uai\.PR", WAIT)


def test_in_ascii_with_no_colour_keys_in_one_burst_all_count_and_an_export_outlives_quit(tmp_path):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "NO_COLOR": "1", "TERM": "vt100"}
    with Terminal(env=env) as terminal:
        terminal.wait_for(SOLVED, WAIT)
        assert terminal.output.isascii()
        assert b"\\u" not in terminal.output
        assert not re.search(rb"\x1b\[(\d+;)*(3[0-8]|9[0-7])(;\d+)*m", terminal.output)
        for expected in ("beta", "o MF", "* BP"):
            assert expected in terminal.text
        terminal.press("up", "12", "enter")
        terminal.wait_for("12 spins")
        terminal.press("\x1be", "down", str(tmp_path / "burst.pdf"), "enter", "q")
        terminal.wait_for_exit(WAIT)
    assert b"isingtui solve gaussian n=12" in (tmp_path / "burst.pdf").read_bytes()
