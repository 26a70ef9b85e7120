"""The public API for world files. docs/reference/kit.md is its reference."""

from tui_evo.jit.exact_math import (
    Walls,
    atan,
    atan2,
    clamp,
    cos,
    distance_to,
    exp,
    ray,
    sin,
    sqrt,
    walls_from,
)
from tui_evo.settings import Choice, Number, Switch
from tui_evo.shapes import Box, Disc, Ink, Label, Line, Polygon, Shape
from tui_evo.worlds.capabilities import Trait
from tui_evo.worlds.kit.api import Ending, File, Fixed, Following, Random
from tui_evo.worlds.objective import Measure

__all__ = [
    "Box",
    "Choice",
    "Disc",
    "Ending",
    "File",
    "Fixed",
    "Following",
    "Ink",
    "Label",
    "Line",
    "Measure",
    "Number",
    "Polygon",
    "Random",
    "Shape",
    "Switch",
    "Trait",
    "Walls",
    "atan",
    "atan2",
    "clamp",
    "cos",
    "distance_to",
    "exp",
    "ray",
    "sin",
    "sqrt",
    "walls_from",
]
