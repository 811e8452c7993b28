import threading

import pytest

import engine
from engine.request import Request
from isingtui.cli.arguments import require_apart
from isingtui.explorer.dialogs.question import QuestionDialog
from tests.ui_tests.driving import exploring


@pytest.fixture
def gate(monkeypatch):
    """While it is cleared, reading a file whose name starts with `slow` does not end."""
    gate, really = threading.Event(), Request.read

    def read(request):
        assert not request.name.startswith("slow") or gate.wait(180)
        return really(request)

    monkeypatch.setattr(Request, "read", read)
    gate.set()
    yield gate
    gate.set()


async def test_an_ambiguous_file_is_asked_about(tmp_path):
    (path := tmp_path / "triangle.txt").write_text("3 3\n1 2 1\n2 3 1\n1 3 1\n")
    async with exploring(n=4) as explorer:
        await explorer.press("o")
        await explorer.press(*str(path), "enter")
        await explorer.until(lambda: isinstance(explorer.app.screen, QuestionDialog))
        answers = list(explorer.app.screen._choices)
        await explorer.press(*["down"] * answers.index("convention=maxcut"), "enter")
        assert explorer.state.comparison.truth.log_z == pytest.approx(2.7978461, abs=1e-6)
        assert "Read triangle.txt" in explorer.text


async def test_a_bad_file_leaves_the_model_on_screen(tmp_path):
    (path := tmp_path / "empty.csv").write_text("")
    async with exploring(n=4) as explorer:
        explorer.explorer.files.open(path)
        await explorer.settle()
        assert "empty" in explorer.explorer.hint_line.text
        assert explorer.explorer.session.state.source == "gaussian"


async def test_a_second_question_does_not_show_the_first_ones_error(tmp_path):
    (path := tmp_path / "net.csv").write_bytes("source,target,weight\né,b,0.5\nB,c,1\n".encode("cp1252"))
    async with exploring(str(path)) as explorer:
        await explorer.until(lambda: "name its encoding" in explorer.text)
        await explorer.press("enter")
        await explorer.until(lambda: "case=keep" in explorer.text)
        assert "encoding" not in explorer.explorer.hint_line.text
        await explorer.press("enter")
        assert explorer.state.model.n == 3


async def test_an_answer_may_be_a_path_with_spaces(tmp_path):
    (folder := tmp_path / "my runs beta=2").mkdir()
    engine.save(engine.generate("chain", n=3), folder / "a b.uai")
    (folder / "a b.uai.evid").write_text("1 0 1")
    (folder / "a b.evid").write_text("1 2 0")
    async with exploring(str(folder / "a b.uai")) as explorer:
        await explorer.until(lambda: isinstance(explorer.app.screen, QuestionDialog))
        await explorer.press("down", "enter")
        assert explorer.state.model.clamps == {2: -1}


@pytest.mark.parametrize(
    ("name", "own", "foreign"), [("m.uai", "evidence", "columns"), ("m.csv", "columns", "evidence")]
)
async def test_the_form_has_the_settings_of_the_files_format(name, own, foreign, tmp_path):
    engine.save(engine.generate("chain", n=3), tmp_path / name)
    async with exploring(str(tmp_path / name), (80, 24)) as explorer:
        names = [field.name for field in explorer.explorer.solve.fields("Model")]
        assert own in names
        assert not {foreign, "sheet", "slice"} & set(names)
        for expected in ("│ clamp", "Solvers"):
            assert expected in explorer.text


async def test_escape_abandons_a_file_and_the_next_does_not_wait_for_it(tmp_path, gate):
    for name in ("slow.csv", "quick.csv"):
        (tmp_path / name).write_text("a,b,0.5\n")
    gate.clear()
    async with exploring(n=4) as explorer:
        explorer.explorer.files.open(tmp_path / "slow.csv")
        await explorer.pilot.press("down")
        assert "Reading slow.csv · Esc stops" in explorer.text
        await explorer.press("escape")
        assert "Stopped reading slow.csv." in explorer.text
        explorer.explorer.files.open(tmp_path / "quick.csv")
        await explorer.settle()
        assert explorer.state.request.name == "quick.csv"


async def test_a_view_does_not_wait_for_a_reading_that_it_no_longer_wants(tmp_path, gate):
    (path := tmp_path / "slow.csv").write_text("a,b,0.5\n")
    async with exploring(str(path)) as explorer:
        gate.clear()
        await explorer.go_to("convention")
        await explorer.pilot.press("right")
        await explorer.until(lambda: explorer.explorer.view.runner.busy)
        await explorer.go_to("family")
        await explorer.press("right")
        assert explorer.state.request.source == "gaussian"


async def test_the_picker_filters_completes_and_remembers_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "models").mkdir()
    for name in ("pair-a.csv", "pair-b.csv", "G11", "paper.pdf", "pair.evid", ".hidden"):
        (folder / name).write_text("a,b,0.5\n")
    async with exploring(size=(80, 24), n=4) as explorer:
        await explorer.press("o", "m", "tab")
        assert explorer.app.screen._matches == ["G11", "pair-a.csv", "pair-b.csv", "../"]
        await explorer.press("p", "tab")
        assert "models/pair- " in explorer.text
        await explorer.press("b", "enter")
        assert explorer.state.request.source == "models/pair-b.csv"
        await explorer.press("o")
        assert "G11" in explorer.text
        await explorer.press(*"models/pair-a", "enter")  # from the working folder
        assert explorer.state.request.source == "models/pair-a.csv"
        await explorer.press("o", "backspace")
        assert "models/" in explorer.app.screen._matches


def test_fields_and_evidence_are_also_looked_for_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "models").mkdir()
    (folder / "w.csv").write_text("0,1\n1,0\n")
    (folder / "h.csv").write_text("1\n2\n")
    assert engine.load("models/w.csv", fields="h.csv").fields.tolist() == [1, 2]
    with pytest.raises(engine.FileError, match="inputs"):
        require_apart(folder / "h.csv", "models/w.csv", {"fields": "h.csv"})
    (tmp_path / "h.csv").write_text("3\n4\n")
    assert engine.load("models/w.csv", fields="h.csv").fields.tolist() == [3, 4]
    engine.save(engine.generate("chain", n=3), folder / "m.uai")
    (folder / "seen.txt").write_text("1 2 0")
    assert engine.load("models/m.uai", evidence="seen.txt").clamps == {2: -1}
