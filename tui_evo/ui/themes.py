"""The dark and light themes, built from the ink colors."""

from functools import cache

from rich.style import Style
from textual.theme import Theme

from tui_evo.render.colors import get_color
from tui_evo.shapes import Ink


def _create_theme(dark: bool) -> Theme:
    colors = {ink: get_color(ink, dark) for ink in Ink}
    background_color, accent = colors[Ink.PAPER], colors[Ink.ACCENT]
    panel = "#262626" if dark else "#e4e4e4"
    # Cursors use reverse video, so that they stay visible with NO_COLOR.
    cursor_variables = {
        f"{cursor}-{attribute}": value
        for cursor in ("block-cursor", "block-cursor-blurred", "input-cursor")
        for attribute, value in (
            ("foreground", accent),
            ("background", background_color),
            ("text-style", "reverse"),
        )
    }
    return Theme(
        "dark" if dark else "light",
        primary=accent,
        accent=accent,
        warning=colors[Ink.STAR],
        error="#ff5f5f" if dark else "#d70000",
        foreground=colors[Ink.TEXT],
        background=background_color,
        surface=background_color,
        panel=panel,
        dark=dark,
        variables={
            **{f"ink-{ink.name.lower()}": value for ink, value in colors.items()},
            **cursor_variables,
            "input-selection-background": colors[Ink.FAINT],
            "input-selection-foreground": colors[Ink.TITLE],
            "scrollbar": colors[Ink.FAINT],
            "scrollbar-background": background_color,
        },
    )


THEMES = _create_theme(dark=True), _create_theme(dark=False)


@cache
def get_ink_styles(dark: bool) -> list[Style]:
    """Return the Rich style of each `Ink` in the dark or light theme, indexed by its value."""
    background_color = get_color(Ink.PAPER, dark)
    return [
        Style(color=get_color(ink, dark), bgcolor=background_color, bold=ink is Ink.TITLE)
        for ink in Ink
    ]


def get_ink_variable(ink: Ink) -> str:
    """Return the CSS variable that holds the color of `ink`, such as `$ink-star`."""
    return f"$ink-{ink.name.lower()}"
