"""Every plugin finds the user's folders in the same way."""

from pathlib import Path

import pytest

from llmplug.plugin import user_file

FOLDERS = [("config", ".config"), ("data", ".local/share"), ("state", ".local/state")]


@pytest.mark.parametrize(("kind", "in_home"), FOLDERS)
def test_only_an_absolute_variable_moves_a_folder(monkeypatch, tmp_path, kind, in_home):
    variable = f"XDG_{kind.upper()}_HOME"
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv(variable, str(tmp_path))
    assert user_file(kind, "a.db") == tmp_path / "llmplug" / "a.db"
    assert list(tmp_path.iterdir()) == []
    for ignored in ("", "relative"):
        monkeypatch.setenv(variable, ignored)
        assert user_file(kind, "a.db") == Path("/home/ada", in_home, "llmplug", "a.db")
    monkeypatch.setenv("HOME", "relative")
    assert user_file(kind, "a.db") is None
