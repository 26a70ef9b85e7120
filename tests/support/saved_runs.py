"""Helpers for tests of run files, autosave and experiment journals."""

import csv
import zipfile
from pathlib import Path

from tui_evo.storage import autosave


def start_autosave(run, name="n"):
    """Lock and save `run` as `name`. The returned `Autosave` closes on a stop request."""
    saver = autosave.Autosave()
    saver.on_stop_request = saver.close
    saver.track_run(run, name)
    saver.flush()
    return saver


def shorten_autosave_intervals(monkeypatch):
    monkeypatch.setattr(autosave, "POLL_SECONDS", 0.005)
    monkeypatch.setattr(autosave, "MIN_SAVE_INTERVAL_SECONDS", 0.005)


def redirect_journals(monkeypatch, directory):
    """Keep experiment journals under `directory`, without moving the kernel cache."""
    monkeypatch.setattr("tui_evo.experiments.journal.user_cache_path", directory.joinpath)


def edit_run_member(path, member, edit):
    """Return the path of a copy of the run file `path`, with `edit` applied to `member`."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile("edited.run", "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, edit(content) if name == member else content)
    return "edited.run"


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))
