import io

import pytest
from dense_model import DenseModel

import ldscope
from ldscope import progress


def test_time_left_follows_this_runs_pace(monkeypatch):
    task = progress.Task("Scoring", 100, "SNPs", done=50, started=0)
    assert task.seconds_left(5) is None
    monkeypatch.setattr(progress.time, "monotonic", lambda: 10)
    task.advance(10)
    assert task.seconds_left(10) == 40


def test_the_line_shows_the_outermost_task_with_an_end_in_sight():
    outer, inner = progress.Task("Fitting", 70, "traits"), progress.Task("{a}\x1b", 4, "bytes")
    inner.advance()
    file = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    assert progress.status_line([outer, inner], inner.started, 79, file).startswith("{a}?  25%")
    outer.advance(35)
    line = progress.status_line([outer, inner], inner.started, 79, file)
    assert "35/70 traits" in line and len(line) == 79 and line.isascii()


def test_a_fit_reports_its_stages_and_leaves_none_running(tmp_path):
    model, last = DenseModel.random(), {}
    model.write(tmp_path / "store")
    with progress.listening(lambda task: last.update({task.label: (task.done, task.total)})):
        ldscope.h2({"a": model.trait(), "b": model.trait(1)}, scores=tmp_path / "store")
    assert last["Reading"] == last["Fitting"] == (2, 2) and "Regressing" in last
    with pytest.raises(ldscope.InputError):
        ldscope.h2(tmp_path / "absent", scores=tmp_path / "store")
    assert not progress._running
