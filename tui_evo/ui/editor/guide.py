"""The editor's tool bindings, help text and status messages."""

from textual.binding import Binding

from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import Drawing
from tui_evo.bodies.rigidity import MIN_STANDING_HEIGHT_RATIO
from tui_evo.errors import UserError
from tui_evo.text import format_count
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.editor.canvas import Pen
from tui_evo.worlds.capabilities import ShakeResult

_MAX_LISTED_NAMES = 4
_STRIDE_STEPS = 4  # grid steps per Shift+arrow
STRIDE_BINDINGS = [
    create_binding(
        "shift+right",
        f"move({_STRIDE_STEPS}, 0)",
        "Stride",
        "With any arrow, Shift moves four steps",
    ),
    Binding("shift+left", f"move(-{_STRIDE_STEPS}, 0)", show=False),
    Binding("shift+up", f"move(0, -{_STRIDE_STEPS})", show=False),
    Binding("shift+down", f"move(0, {_STRIDE_STEPS})", show=False),
]
TOOL_BINDINGS = [
    create_binding(
        "space",
        "use_pen('draw')",
        "add or join a mass",
        "Add a mass or join one; on the same, lift the pen",
    ),
    create_binding(
        "tab", "use_pen('move_to_next_mass')", "next mass", "Move the cursor to the next mass"
    ),
    create_binding(
        "b",
        "use_pen('toggle_link_type')",
        "springs or bones",
        "Draw springs, or bones that no brain drives",
    ),
    create_binding(
        "g",
        "use_pen('toggle_grab')",
        "move a mass",
        "Pick up the mass under the cursor, or put it down",
    ),
    create_binding(
        "x,delete,backspace",
        "use_pen('erase')",
        "erase",
        "Erase the link from the pen, or else the mass",
    ),
    create_binding(
        "m",
        "use_pen('mirror_drawing')",
        "mirror at cursor",
        "Add the drawing's reflection about the cursor",
    ),
    create_binding("u", "use_pen('undo')", "undo", "Undo"),
    create_binding("r", "use_pen('redo')", "redo", "Redo"),
    create_binding("plus", "step_stiffness(1)", "stiffer", "Make springs and bones stiffer"),
    create_binding("minus", "step_stiffness(-1)", "softer", "Make springs and bones softer"),
    create_binding(
        "f", "toggle_solid", "solid or not", "Make triangles resist folding, or let them fold"
    ),
    create_binding(
        "c", "copy_run_body", "copy the run's body", "Replace the drawing with the champion's body"
    ),
]
GUIDE = [
    (
        "Drawing a body",
        "Move the cursor with the arrows. Space puts down a mass, joined to the one before; on "
        "a mass that is already there it only joins. Space twice lifts the pen. Triangles hold "
        "their shape, and squares fold. With a mouse, click to draw, drag a mass to move it "
        "and right-click to erase. The brain drives springs, drawn as zigzags; straight bones "
        "keep their length. The ground lies under the lowest mass. "
        "Every drawing is kept after every change, and o lists "
        "the earlier ones.",
    ),
    (
        "Stiffness",
        "A new drawing's is automatic: each time that you test, evolve or save it, it gets the "
        "least at which it stands. + and - choose one, which then stays.",
    ),
    (
        "Holding its shape",
        "A solid body's triangles resist turning inside out. New drawings are solid, and f "
        "makes an older one so. d drops the body and then shakes it, and marks the triangles "
        "that fold and the masses that flop. i lets evolution change the body too; e then "
        "brings the champion's body here, and u goes back to your drawing.",
    ),
]
CHAMPION_BODY_NOTICE = "This is the champion's body, and u goes back to your drawing."


def describe_active_tool(pen: Pen) -> str:
    """Return the label of the tool that `pen` is using."""
    if pen.grabbed_mass is not None:
        return "moving a mass"
    return "pen: bones" if pen.draws_bones else "pen: springs"


def format_headline(drawing: Drawing) -> str:
    """Return the editor's top line: the part counts and the stiffness of `drawing`."""
    body = drawing.body
    parts = ["1 mass" if len(body.masses) == 1 else f"{len(body.masses)} masses"]
    parts.append(format_count(len(body.springs), "spring"))
    if body.bones:
        parts.append(format_count(len(body.bones), "bone"))
    return (
        f"Editor · {', '.join(parts)} · "
        f"{'solid, ' if body.solid else ''}stiffness {body.stiffness:g}"
        f"{' (auto)' if drawing.has_automatic_stiffness else ''}"
    )


def format_hint(body: Body) -> str:
    """Return why `body` is invalid or, if it is valid, what the user can do next."""
    if not body.springs:
        return "Join masses with springs. Triangles hold their shape."
    try:
        body.validate()
    except UserError as error:
        return f"Not yet: {error}"
    if body.solid:
        return "d tests it, Enter evolves a brain, and i improves the body too."
    return "Not solid, so it may fold: f makes it solid. Enter evolves it; n starts anew."


def describe_shake_result(body: Body, result: ShakeResult) -> str:
    """Return a sentence, with a fix, for each defect of `body` in `result`."""
    defects, sentences = result.weak_spots, []
    if defects.inverted_triangles:
        fix = "brace it, or draw it wider" if body.solid else "f makes the body solid"
        triangles = ["-".join(map(str, corners)) for corners in defects.inverted_triangles]
        sentences.append(f"Folds at {_format_names(triangles)}: {fix}.")
    if defects.unconstrained_masses:
        masses = [str(mass) for mass in defects.unconstrained_masses]
        sentences.append(f"Flops at mass {_format_names(masses)}: add links that close triangles.")
    if result.height_ratio < MIN_STANDING_HEIGHT_RATIO and not defects.unconstrained_masses:
        fix = "draw it stouter, or brace it" if body.solid else "f makes the body solid"
        sentences.append(f"Sinks or tips to {result.height_ratio:.0%} of its height: {fix}.")
    if sentences:
        return " ".join(sentences)
    if body.solid:
        return "Nothing sank, folded or flopped."
    return "Nothing folded or flopped, but a brain may yet fold it: f makes the body solid."


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )
