"""The editor's autosaved drafts."""

from platformdirs import user_state_path

from tests.support.paths import DATA_DIRECTORY
from tui_evo.bodies.drawing import Drawing
from tui_evo.ui.editor.drafts import EditHistory, load_recent_drafts

BODY_PATH = DATA_DIRECTORY / "body-1.json"


def test_concurrent_histories_keep_original_draft_and_both_edits():
    directory = user_state_path("tui-evo", ensure_exists=True)
    (directory / "drawing.json").write_text(BODY_PATH.read_text())  # the file name of release 1.0.0
    (directory / "drawing-damaged.json").write_text("{")
    [(kite, _)] = load_recent_drafts(9)
    edited_drawings = [Drawing(kite).move_mass(0, (x, 0.0)) for x in (-1.0, -2.0)]
    histories = [EditHistory.from_body(kite) for _ in edited_drawings]
    for history, drawing in zip(histories, edited_drawings, strict=True):
        history.apply_edit(drawing)
    expected = {kite, *(drawing.body for drawing in edited_drawings)}
    assert {draft.body for draft in load_recent_drafts(9)} == expected
