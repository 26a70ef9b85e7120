"""The `Body` type, its JSON form and its validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tui_evo.errors import SettingError, escape_unprintable, quote_value
from tui_evo.files.reading import (
    DECIMAL_COMMA_HINT,
    convert_document,
    normalize_json,
    require_format,
)

Point = tuple[float, float]
Link = tuple[int, int]

FORMAT_VERSION = 2
MAX_MASSES, MAX_LINKS = 256, 1024
MAX_COORDINATE, MIN_LENGTH = 1000, 0.01
MIN_STIFFNESS, DEFAULT_STIFFNESS, MAX_STIFFNESS = 1, 200.0, 100_000
RANDOM_BODY_NAME = "random"  # a body of this name gives evolving bodies only its size and stiffness
_MAX_NAME_LENGTH = 60


class _StoredBody(msgspec.Struct, forbid_unknown_fields=True):
    """The schema of a body file. The field names are its JSON keys."""

    masses: tuple[Point, ...]
    springs: tuple[Link, ...]
    bones: tuple[Link, ...] = ()
    stiffness: float = DEFAULT_STIFFNESS
    solid: bool = False
    name: str = "body"
    format: str = ""
    version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Body:
    """Point masses joined by links. Construction does not validate; call `validate`.

    Attributes:
        masses: The (x, y) position of each mass, with y up.
        springs: Pairs of mass indices: the links whose rest length the network controls.
        bones: Pairs of mass indices: the passive links.
        stiffness: The spring constant of every link.
    """

    masses: tuple[Point, ...] = ()
    springs: tuple[Link, ...] = ()
    bones: tuple[Link, ...] = ()
    stiffness: float = DEFAULT_STIFFNESS
    name: str = field(default="body", compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)  # what an importer changed
    solid: bool = False  # whether its triangles resist inversion

    @property
    def links(self) -> tuple[Link, ...]:
        """All links: the springs, then the bones."""
        return self.springs + self.bones

    @property
    def triangles(self) -> list[tuple[int, int, int]]:
        """The sorted index triples of masses that are linked to one another."""
        higher_neighbors: list[set[int]] = [set() for _ in self.masses]
        for link in self.links:
            higher_neighbors[min(link)].add(max(link))
        return [
            (a, b, c)
            for a, neighbors in enumerate(higher_neighbors)
            for b in sorted(neighbors)
            for c in sorted(neighbors & higher_neighbors[b])
        ]

    @classmethod
    def from_json(cls, document: object) -> Body:
        """Return the unvalidated body in `document`, whose format and version are optional.

        Raises:
            UserError: If `document` does not match the schema, or has a newer version.
        """
        document = normalize_json(document)
        if isinstance(document, dict):
            require_format(
                {"format": "tui-evo-body", "version": 1} | document, "body", FORMAT_VERSION
            )
            _require_two_coordinates(document.get("masses"))
        stored = convert_document(document, _StoredBody)
        name = escape_unprintable(stored.name[:_MAX_NAME_LENGTH]).strip() or "body"
        return cls(
            stored.masses, stored.springs, stored.bones, stored.stiffness, name, solid=stored.solid
        )

    def to_json(self) -> dict[str, Any]:
        """Return the JSON document, in the oldest format version that can represent this body."""
        return {
            "format": "tui-evo-body",
            "version": FORMAT_VERSION if self.solid else 1,
            "name": self.name,
            "stiffness": self.stiffness,
            **({"solid": True} if self.solid else {}),
            "masses": [*map(list, self.masses)],
            "springs": [*map(list, self.springs)],
            "bones": [*map(list, self.bones)],
        }

    def validate_parts(self) -> None:
        """Check the limits and indices that even an unfinished drawing must satisfy.

        Raises:
            SettingError: If a count, the stiffness, a coordinate or a mass index is out of range.
        """
        require_size(len(self.masses), len(self.links))
        if not MIN_STIFFNESS <= self.stiffness <= MAX_STIFFNESS:
            allowed = f"from {MIN_STIFFNESS} to {MAX_STIFFNESS:,}"
            raise SettingError(f"the stiffness must be {allowed}, not {self.stiffness:g}")
        for mass, (x, y) in enumerate(self.masses):
            if not (abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE):
                allowed = f"finite and within ±{MAX_COORDINATE:,}"
                raise SettingError(f"mass {mass} is at ({x:g}, {y:g}), but must be {allowed}")
        for index, link in enumerate(self.links):
            for end in link:
                if not 0 <= end < len(self.masses):
                    raise SettingError(
                        f"{self._format_link(index)} names mass {quote_value(end)}, but there are "
                        f"{len(self.masses)} masses, numbered from 0"
                    )

    def validate(self) -> None:
        """Check that the body can be simulated.

        Raises:
            SettingError: If `validate_parts` fails, a link is too short or duplicated, there is no
                spring, or the body is not connected. The message names the first offending part.
        """
        self.validate_parts()
        link_indices: dict[frozenset[int], int] = {}
        for index, (a, b) in enumerate(self.links):
            name = f"{self._format_link(index)} (masses {a} and {b})"
            if math.dist(self.masses[a], self.masses[b]) < MIN_LENGTH:
                raise SettingError(f"{name} has zero length, or less than {MIN_LENGTH}")
            if (first_index := link_indices.setdefault(frozenset((a, b)), index)) != index:
                raise SettingError(f"{name} duplicates {self._format_link(first_index)}")
        linked_masses = {end for link in self.links for end in link}
        for mass in range(len(self.masses)):
            if mass not in linked_masses:
                raise SettingError(f"mass {mass} is loose: no spring or bone holds it")
        if not self.springs:
            raise SettingError("the body has no spring for its brain to drive")
        for mass, component in enumerate(label_components(len(self.masses), self.links)):
            if component:
                raise SettingError(f"separate pieces: nothing joins mass {mass} to mass 0")

    def _format_link(self, index: int) -> str:
        spring_count = len(self.springs)
        return f"spring {index}" if index < spring_count else f"bone {index - spring_count}"


def _require_two_coordinates(masses: object) -> None:
    for index, mass in enumerate(masses if isinstance(masses, list) else ()):
        if isinstance(mass, list) and len(mass) > 2:
            raise SettingError(
                f"mass {index} has {len(mass)} numbers, {quote_value(mass)}, "
                f"but needs only x and y; {DECIMAL_COMMA_HINT}"
            )


def require_size(mass_count: int, link_count: int) -> None:
    """Raise `SettingError` if `mass_count` or `link_count` exceeds its limit."""
    if mass_count > MAX_MASSES:
        raise SettingError(f"the body has {mass_count:,} masses; the limit is {MAX_MASSES}")
    if link_count > MAX_LINKS:
        raise SettingError(
            f"the body has {link_count:,} springs and bones; the limit is {MAX_LINKS:,}"
        )


def label_components(node_count: int, links: Iterable[Link]) -> list[int]:
    """Return, for each node, the lowest node index in its connected component (union-find)."""
    parents = list(range(node_count))

    def find_root(node: int) -> int:
        while parents[node] != node:
            parents[node] = node = parents[parents[node]]
        return node

    for a, b in links:
        low, high = sorted((find_root(a), find_root(b)))
        parents[high] = low
    return [find_root(node) for node in range(node_count)]
