import errno
import json
import os
from pathlib import Path

import pytest

from tests.support.paths import DATA_DIRECTORY
from tui_evo import Champion, UserError

EVOLVED_BODY_PATH = DATA_DIRECTORY / "champion-2-body.json"


@pytest.fixture
def document(champion):
    champion.save("c.json")
    return json.loads(Path("c.json").read_text())


def load_content(content):
    """Load a champion file that contains `content`: bytes, or a value to encode as JSON."""
    encoded = content if isinstance(content, bytes) else json.dumps(content).encode()
    Path("x.json").write_bytes(encoded)
    return Champion.load("x.json")


def test_save_and_load_round_trip(champion, document):
    loaded = load_content(document)
    assert loaded.to_json() == champion.to_json()
    assert loaded.baseline.to_json() == champion.baseline.to_json()


def test_load_ignores_stored_scores_and_unknown_keys(champion, document):
    document["champion"]["fitness"], document["note"] = 999, "mine"
    del document["baseline"]["fitness"]
    loaded = load_content(document)
    assert loaded.fitness == champion.fitness
    assert loaded.baseline.fitness == champion.baseline.fitness


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_load_accepts_other_encodings_and_line_endings(champion, document, encoding):
    text = json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
    assert load_content(text.encode(encoding)).fitness == champion.fitness


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "empty"),
        (b'{"format": "tui-evo-champion", "vers', "cut off"),
        (b"\x89PNG\xff\xfe", "not text"),
        (b"hello", "not valid JSON"),
        (b"[1]", "not a tui-evo champion file"),
        (b'{"format": "tui-evo-champion", "version": 99}', "needs a newer tui-evo"),
        (b'{"a": 1, "a": 2}', "'a' appears twice"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b"1" * 9_000_000, "limit of 8 MB", id="huge"),
    ],
)
def test_load_rejects_malformed_file_in_one_line(content, message):
    with pytest.raises(UserError, match=f"^x.json: .*{message}[^\n]*$"):
        load_content(content)


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        ("champion", "weights", [0] * 157, "champion has 157 weights, but this walker needs .*158"),
        ("baseline", "weights", [5.5] * 158, "baseline's weight 0 is 5.5, outside -5 to 5"),
        ("champion", "weights", [float("nan")] * 158, "NaN"),
        ("champion", "weights", ["1"] * 158, r"in the champion, .*weights\[0\]"),
        ("world", "wind", 3, "no setting 'wind'"),
        ("world", "name", "chess", "world must be"),
    ],
)
def test_load_error_names_invalid_value(document, section, key, value, message):
    document[section][key] = value
    with pytest.raises(UserError, match=f"^x.json: .*{message}"):
        load_content(document)


def test_load_rejects_pipe_and_escapes_its_name():
    os.mkfifo("a\x1b[2J")
    with pytest.raises(UserError) as error:
        Champion.load("a\x1b[2J")
    assert str(error.value) == r"a\x1b[2J: not a regular file"


def test_failed_save_preserves_old_file(champion, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("c.json").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(UserError, match=r"c\.json: no space left"):
        champion.save("c.json")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"c.json": "old"}


def test_save_preserves_symlink_and_permissions(champion):
    Path("target.json").touch(0o600)
    Path("link.json").symlink_to("target.json")
    champion.save("link.json")
    assert Champion.load("target.json").fitness == champion.fitness
    assert Path("target.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["brain.py", "brain.C", "trial.csv", "film.gif", "saved.run"])
def test_save_and_evolve_reject_suffix_of_another_format(champion, cli, name):
    with pytest.raises(UserError, match="is JSON"):
        champion.save(name)
    assert cli("evolve", "--generations", 1, "--out", name)[:2] == (2, "")
    assert not Path(name).exists()


def test_load_preserves_distinct_body_of_baseline():
    champion = Champion.load(EVOLVED_BODY_PATH)
    stored = json.loads(EVOLVED_BODY_PATH.read_text())
    assert champion.baseline.body.to_json() == stored["baseline"]["body"]
    assert champion.baseline.brain.genome_size != champion.brain.genome_size
    assert champion.to_document() == stored


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda body: body["springs"].append([0, 99]), "baseline.body, spring . names mass 99"),
        (lambda body: body["bones"].append(body["springs"].pop()), "the baseline has .* weights"),
        (lambda body: body.pop("masses"), "baseline.body, .*masses"),
    ],
)
def test_from_document_error_names_invalid_baseline_body(edit, message):
    document = json.loads(EVOLVED_BODY_PATH.read_text())
    edit(document["baseline"]["body"])
    with pytest.raises(UserError, match=message):
        Champion.from_document(document)
