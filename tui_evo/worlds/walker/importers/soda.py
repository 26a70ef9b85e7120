"""Imports a Sodaconstructor model (XML fields) or a Sodarace model (XML attributes)."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from numpy.typing import NDArray

from tui_evo.bodies.body import Body, Link, label_components, require_size
from tui_evo.errors import UserError, quote_value
from tui_evo.files.reading import DECIMAL_COMMA_HINT
from tui_evo.worlds.walker.importers.fitting import add_braces, fit_stiffness

_RELAXATION_ITERATIONS = 1500
_MERGE_DISTANCE = 2  # pixels
_MAX_MAGNITUDE = 1e9


class Node(NamedTuple):
    """A mass of a Soda model."""

    name: str
    x: float  # pixels
    y: float  # pixels above the floor
    fixed: bool


class Spring(NamedTuple):
    """A spring or muscle of a Soda model. `ends` indexes `Model.nodes`."""

    ends: Link
    rest_length: float  # pixels
    muscle: bool


class Model(NamedTuple):
    """A parsed Soda model, in its own units."""

    nodes: list[Node]
    springs: list[Spring]
    upside_down: bool  # its gravity points up
    other_contender_count: int


def read_model(content: bytes) -> Model:
    """Return the only model in `content`, or a race's first contender; else raise `UserError`."""
    root = _parse_xml(content)
    contenders = [
        model for each in _find_elements(root, "contender") for model in each.findall("model")
    ]
    if root.tag == "race" and not contenders:
        raise UserError("the race has no contender with a model")
    models = contenders[:1] or _find_elements(root, "model")
    if not models:
        raise UserError("this XML holds no Sodaconstructor or Sodarace model")
    if len(models) > 1:
        raise UserError(f"the file holds {len(models)} models; save the one to import by itself")
    [model] = models
    nodes = [_parse_node(each) for each in _find_elements(model, "mass", "node")]
    node_indices = {node.name: index for index, node in enumerate(nodes)}
    if len(node_indices) < len(nodes):
        raise UserError("two masses have the same id")
    springs = [
        _parse_spring(each, node_indices) for each in _find_elements(model, "muscle", "spring")
    ]
    settings = model.find("settings")
    gravity = _get_value(model if settings is None else settings, "gravityDirection")
    return Model(nodes, springs, gravity.lower() in ("-1", "up"), len(contenders[1:]))


def _parse_xml(content: bytes) -> Element:
    try:
        root = ElementTree.fromstring(content.lstrip(b" \t\r\n"))
    except DefusedXmlException:
        raise UserError("the XML declares entities, which are never expanded") from None
    except (ParseError, LookupError, ValueError) as error:
        raise UserError(f"not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # strip the namespace
        element.attrib = {key.lower(): value for key, value in element.items()}
    return root


def _get_element_type(element: Element) -> str:
    """Return "mass" for both Sodaconstructor's `<object type="a.b.Mass">` and `<mass>`."""
    if element.tag == "object":
        return element.get("type", "").rpartition(".")[2].lower()
    return element.tag


def _find_elements(parent: Element, *types: str) -> list[Element]:
    return [each for each in parent.iter() if _get_element_type(each) in types]


def _get_value(element: Element, name: str) -> str:
    """Return the attribute or field `name`: a number's text, or the id of a mass."""
    field = element.find(f"field[@name='{name}']/*")
    if field is None:
        return element.get(name.lower(), "").strip()
    return field.get("refid", field.get("id", field.text or "")).strip()


def _describe_element(element: Element) -> str:
    if "id" in element.attrib:
        return quote_value(element.get("id"))
    location = _get_value(element, "a") or _get_value(element, "x")
    return f"a {_get_element_type(element)} at {quote_value(location)}"


def _parse_node(element: Element) -> Node:
    x, y = _parse_number(element, "x"), _parse_number(element, "y")
    return Node(element.get("id", "").strip(), x, y, fixed=_get_element_type(element) == "node")


def _parse_spring(element: Element, node_indices: dict[str, int]) -> Spring:
    for side in "ab":
        if _get_value(element, side) not in node_indices:
            raise UserError(
                f"end {side} of {_describe_element(element)} is not a mass of the model"
            )
    rest_length = _parse_number(element, "restLength")
    if rest_length < 0:
        raise UserError(f"{_describe_element(element)} has a negative rest length")
    ends = node_indices[_get_value(element, "a")], node_indices[_get_value(element, "b")]
    return Spring(ends, rest_length, muscle=_get_element_type(element) == "muscle")


def _parse_number(element: Element, name: str) -> float:
    text = _get_value(element, name)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) < _MAX_MAGNITUDE:
        hint = f"; {DECIMAL_COMMA_HINT}" if "," in text else ""
        raise UserError(
            f"{_describe_element(element)} needs a finite {name}, not {quote_value(text)}{hint}"
        )
    return round(number, 9)


@lru_cache(maxsize=8)  # relaxation is slow, and each arm of an experiment reads its body
def read_soda(content: bytes) -> Body:
    """Return the body in the XML `content`, with notes on what the import changed.

    Raises:
        UserError: If the XML is malformed or the model cannot be simulated.
    """
    model = read_model(content)
    representatives = _merge_coincident_masses(model)
    rest_lengths: dict[Link, float] = {}
    muscle_count = 0
    for spring in sorted(model.springs, key=lambda spring: not spring.muscle):
        a, b = sorted(representatives[end] for end in spring.ends)
        if a != b and (a, b) not in rest_lengths:
            rest_lengths[a, b] = spring.rest_length
            muscle_count += spring.muscle
    used = sorted({end for link in rest_lengths for end in link})
    require_size(len(used), len(rest_lengths))
    nodes = [model.nodes[index] for index in used]
    for node in nodes:
        if node.fixed:
            name = quote_value(node.name)
            raise UserError(f"{name} is fixed in place, which cannot be simulated here")
    if not muscle_count:
        raise UserError("the model has no muscle for a brain to drive")

    ends, lengths = np.searchsorted(used, list(rest_lengths)), np.array(list(rest_lengths.values()))
    points = np.array([(node.x, -node.y if model.upside_down else node.y) for node in nodes])
    if zero_length_count := int((lengths == 0).sum()):
        # Such springs hold the others away from their rest lengths, so keep the saved shape.
        deltas = points[ends[:, 1]] - points[ends[:, 0]]
        unit = np.median(np.sqrt((deltas * deltas).sum(axis=1)))
        if unit == 0:
            raise UserError("most of the model's springs have both ends in one place")
        points = points / unit
        shape_note = (
            f"has springs of rest length 0 ({zero_length_count}), "
            "so it keeps its saved shape. It was"
        )
    else:
        unit = np.median(lengths)
        points = _restore_orientation(
            points / unit, _fit_rest_lengths(points / unit, ends, lengths / unit)
        )
        shape_note = "was relaxed to its rest lengths,"
    links = [(a, b) for a, b in ends.tolist()]
    masses = tuple((x, y) for x, y in (points - points.min(axis=0)).round(4).tolist())
    unbraced = Body(masses, tuple(links[:muscle_count]), tuple(links[muscle_count:]), solid=True)
    body = add_braces(unbraced) if zero_length_count else fit_stiffness(unbraced)

    notes = [
        f"Muscles became springs ({muscle_count}) "
        f"and the other springs bones ({len(unbraced.bones)}).",
        f"The model {shape_note} scaled so that its median spring is 1 long"
        + (", and turned over, since its gravity pointed up." if model.upside_down else "."),
    ]
    if brace_count := len(body.bones) - len(unbraced.bones):
        notes.append(f"Bones were added ({brace_count}) where only those springs' pull held it up.")
    distinct_count = len(set(representatives))
    omitted_counts = {
        "masses pulled onto another": len(representatives) - distinct_count,
        "loose masses": distinct_count - len(used),
        "doubled or one-ended springs": len(model.springs) - len(rest_lengths),
        "the contenders after the first": model.other_contender_count,
    }
    notes.append(
        "Left out: the muscle wave, speeds, walls, and its own gravity, friction and springiness"
        + "".join(
            f"; {description} ({count})" for description, count in omitted_counts.items() if count
        )
        + "."
    )
    return replace(body, notes=tuple(notes))


def _merge_coincident_masses(model: Model) -> list[int]:
    """Return each mass's representative; a zero-length spring merges masses that touch."""
    positions = [(node.x, node.y) for node in model.nodes]
    zero_length_links = [spring.ends for spring in model.springs if spring.rest_length == 0]
    coincident = [
        (a, b)
        for a, b in zero_length_links
        if math.dist(positions[a], positions[b]) < _MERGE_DISTANCE
    ]
    return label_components(len(positions), coincident)


def _fit_rest_lengths(
    points: NDArray[np.float64], ends: NDArray[np.intp], rest_lengths: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return `points`, moved by Jacobi iteration to bring the springs near their `rest_lengths`."""
    degrees = np.bincount(ends.ravel())[:, None]
    for _ in range(_RELAXATION_ITERATIONS):
        deltas = points[ends[:, 1]] - points[ends[:, 0]]
        lengths = np.sqrt((deltas * deltas).sum(axis=1) + 1e-12)
        corrections, moves = deltas * (1 - rest_lengths / lengths)[:, None], np.zeros_like(points)
        np.add.at(moves, ends[:, 0], corrections)
        np.subtract.at(moves, ends[:, 1], corrections)
        points = points + 0.9 * moves / degrees
        if abs(moves).max() < 1e-6:
            break
    return points


def _restore_orientation(
    saved: NDArray[np.float64], relaxed: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Rotate `relaxed` so that the masses on the floor in `saved` are level again."""
    feet = np.flatnonzero(saved[:, 1] < saved[:, 1].min() + 0.02)
    left, right = feet[saved[feet, 0].argmin()], feet[saved[feet, 0].argmax()]
    dx, dy = relaxed[right] - relaxed[left]
    span = math.sqrt(dx * dx + dy * dy)
    if span < 0.1:
        return relaxed
    x, y = relaxed.T
    return np.column_stack([(x * dx + y * dy) / span, (y * dx - x * dy) / span])
