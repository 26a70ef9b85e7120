"""The color of each ink. All are in xterm's 256-color palette, so any terminal matches them."""

from tui_evo.shapes import SERIES_INKS, Ink

_COLORS = {  # on a dark background, on a light background
    Ink.PAPER: ("#121212", "#ffffff"),
    Ink.FAINT: ("#4e4e4e", "#b2b2b2"),
    Ink.GROUND: ("#87875f", "#87875f"),
    Ink.OBSTACLE: ("#5faf5f", "#008700"),
    Ink.BONE: ("#808080", "#8a8a8a"),
    Ink.SLACK: ("#a8a8a8", "#6c6c6c"),
    Ink.PUSH: ("#5fd7ff", "#005fd7"),
    Ink.PULL: ("#ff875f", "#d7005f"),
    Ink.FLOCK: ("#87afff", "#5f5fd7"),
    Ink.MASS: ("#eeeeee", "#262626"),
    Ink.CONTACT: ("#87ff5f", "#00af00"),
    Ink.STAR: ("#ffd75f", "#af5f00"),
    Ink.MUTED: ("#949494", "#6c6c6c"),
    Ink.TEXT: ("#d0d0d0", "#303030"),
    Ink.TITLE: ("#eeeeee", "#121212"),
    Ink.ACCENT: ("#5fd7af", "#00875f"),
}
# After the first eight, each is the legible color farthest in Oklab from all previous ones.
_SERIES_COLORS = [
    ("#00afff", "#005fd7"),
    ("#ff8700", "#d75f00"),
    ("#5fd75f", "#008700"),
    ("#ff5fd7", "#d700af"),
    ("#ffff5f", "#878700"),
    ("#af87ff", "#5f00af"),
    ("#5fffff", "#008787"),
    ("#ff005f", "#af0000"),
    ("#00875f", "#00af5f"),
    ("#ffd7ff", "#8700d7"),
    ("#af8787", "#d75fd7"),
    ("#5f5fff", "#0000af"),
    ("#d700ff", "#875fd7"),
    ("#5faf87", "#5f5f00"),
    ("#00af00", "#5f0000"),
    ("#d7d787", "#ff005f"),
    ("#af5faf", "#af00ff"),
    ("#87ff00", "#ff5f5f"),
    ("#afafd7", "#5f00ff"),
    ("#ffffd7", "#d75f87"),
    ("#0087af", "#0087ff"),
    ("#878700", "#af5f5f"),
    ("#00d7d7", "#005f87"),
    ("#ffafaf", "#ff00ff"),
    ("#d700af", "#875f87"),
    ("#afaf00", "#af8787"),
    ("#d75f00", "#87005f"),
    ("#00ffaf", "#005f00"),
    ("#afd7d7", "#5f87af"),
    ("#0087ff", "#0000ff"),
    ("#af5f5f", "#af0087"),
    ("#ffafff", "#af87d7"),
]
_COLORS.update(zip(SERIES_INKS, _SERIES_COLORS, strict=True))


def get_color(ink: Ink, dark: bool = True) -> str:
    """Return the "#rrggbb" color of `ink`, for a `dark` or a light background."""
    return _COLORS[ink][not dark]
