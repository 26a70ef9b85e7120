"""Structural mutations of a mass-spring body, and the limits that they respect."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from tui_evo.bodies.body import MAX_LINKS, MAX_MASSES, Body, Link, Point, label_components

MAX_ADDED_MASSES, MIN_MASSES = 3, 3
MAX_LINKS_PER_MASS = 5
MAX_LINK_RATIO = 2  # links per mass of a whole body; a denser body is hard to read on screen
_MAX_ATTEMPTS = 30

UniformSampler = Callable[[], float]  # returns the next uniform random number in [0, 1)


class MorphologyLimits(NamedTuple):
    """The bounds on every body that evolves from one initial body."""

    max_span: float  # the maximum distance between two masses
    min_gap: float  # the minimum distance between two masses
    max_masses: int
    extra_link_count: int  # allowed in addition to `MAX_LINK_RATIO` per mass

    @classmethod
    def from_body(cls, body: Body) -> MorphologyLimits:
        """Return the limits for a run whose initial body is `body`."""
        distances = [
            math.sqrt(_compute_squared_distance(a, b)) for a, b in combinations(body.masses, 2)
        ]
        max_span, max_masses = max(distances), min(len(body.masses) + MAX_ADDED_MASSES, MAX_MASSES)
        min_gap = max(min(0.55 * max_span / math.sqrt(max_masses), min(distances)), 0.011)
        return cls(
            max_span,
            min_gap,
            max_masses,
            max(len(body.links) - MAX_LINK_RATIO * len(body.masses), 0),
        )

    def get_max_links(self, mass_count: int) -> int:
        """Return the maximum number of links in a body of `mass_count` masses."""
        return min(MAX_LINK_RATIO * mass_count + self.extra_link_count, MAX_LINKS)


@dataclass
class Morphology:
    """A mutable body. Its masses keep their IDs through mutations, so weights can be inherited."""

    masses: dict[int, Point]  # positions by mass ID
    links: dict[Link, bool]  # by pair of mass IDs: True for a spring, False for a bone

    @classmethod
    def from_body(cls, body: Body) -> Morphology:
        """Return the morphology of `body`, with its mass indices as IDs."""
        springs = set(body.springs)
        return cls(dict(enumerate(body.masses)), {link: link in springs for link in body.links})

    @property
    def springs(self) -> list[Link]:
        """The actuated links."""
        return [link for link, is_spring in self.links.items() if is_spring]

    def to_body(self, stiffness: float) -> Body:
        """Return a solid body with the masses renumbered from 0, in order."""
        indices = {mass_id: index for index, mass_id in enumerate(self.masses)}
        springs, bones = (
            tuple(
                (indices[a], indices[b])
                for (a, b), is_spring in self.links.items()
                if is_spring == selects_springs
            )
            for selects_springs in (True, False)
        )
        return Body(tuple(self.masses.values()), springs, bones, stiffness, solid=True)

    def mutate(
        self, mutation_count: int, limits: MorphologyLimits, sample: UniformSampler
    ) -> Morphology:
        """Return a valid copy with `mutation_count` mutations, or `self` if no attempt succeeds."""
        for _ in range(_MAX_ATTEMPTS if mutation_count else 0):
            mutant = Morphology(dict(self.masses), dict(self.links))
            for _mutation in range(mutation_count):
                _choose_item(_OPERATORS, sample)(mutant, limits, sample)
            if mutant != self and mutant._is_valid(limits, self):
                return mutant
        return self

    def _is_valid(self, limits: MorphologyLimits, parent: Morphology) -> bool:
        """Return whether the body is connected, has a spring, and has enough links to be rigid.

        A rigid body of n masses needs 2n - 3 links, and two at each mass. Where `parent` has fewer,
        so may this body.
        """
        mass_count = len(self.masses)
        link_deficit = max(2 * len(parent.masses) - 3 - len(parent.links), 0)
        if not (
            self.springs
            and 2 * mass_count - 3 - link_deficit
            <= len(self.links)
            <= limits.get_max_links(mass_count)
        ):
            return False
        degrees, parent_degrees = self._count_degrees(), parent._count_degrees()
        has_low_degree = any(
            degrees[mass] < min(parent_degrees.get(mass, 2), 2) for mass in self.masses
        )
        return not has_low_degree and not any(label_components(mass_count, self.to_body(1).links))

    def _count_degrees(self) -> Counter[int]:
        return Counter(end for link in self.links for end in link)

    def _find_linkable_masses(self) -> list[int]:
        degrees = self._count_degrees()
        return [mass for mass in self.masses if degrees[mass] < MAX_LINKS_PER_MASS]

    def _add_mass(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        linkable = self._find_linkable_masses()
        if len(self.masses) < limits.max_masses and len(linkable) >= 2:
            origin = self.masses[_choose_item(linkable, sample)]
            point = _perturb_point(origin, 3 * limits.min_gap, sample)
            mass_id = max(*self.masses, MAX_MASSES) + 1  # distinct from the parent's IDs
            link_budget = limits.get_max_links(len(self.masses) + 1) - len(self.links)
            nearest = sorted(
                linkable, key=lambda mass: _compute_squared_distance(self.masses[mass], point)
            )
            self.masses[mass_id] = point
            self.links |= {
                (mass, mass_id): True
                for mass in nearest[: min(_choose_item([3, 4, 4], sample), link_budget)]
            }

    def _remove_mass(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        if len(self.masses) > MIN_MASSES:
            mass = _choose_item(list(self.masses), sample)
            del self.masses[mass]
            self.links = {
                link: is_spring for link, is_spring in self.links.items() if mass not in link
            }

    def _move_mass(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        mass = _choose_item(list(self.masses), sample)
        self.masses[mass] = _perturb_point(self.masses[mass], 2 * limits.min_gap, sample)

    def _add_link(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        if linkable := self._find_linkable_masses():
            mass = _choose_item(linkable, sample)
            neighbors = {end for link in self.links if mass in link for end in link}
            candidates = [other for other in linkable if other not in neighbors and other != mass]
            candidates.sort(
                key=lambda other: _compute_squared_distance(self.masses[other], self.masses[mass])
            )
            if candidates:
                self.links[mass, _choose_item(candidates[:3], sample)] = True

    def _remove_link(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        if self.links:
            del self.links[_choose_item(list(self.links), sample)]

    def _toggle_link_type(self, limits: MorphologyLimits, sample: UniformSampler) -> None:
        """Turn a bone into a spring or, less often, a spring into a bone."""
        bones = [link for link, is_spring in self.links.items() if not is_spring]
        if self.links:
            link = _choose_item(bones if bones and sample() < 0.8 else list(self.links), sample)
            self.links[link] = not self.links[link]


# An operator is chosen uniformly from this list, so repeats act as weights.
_OPERATORS = [
    *[Morphology._add_mass] * 3,
    *[Morphology._add_link] * 2,
    *[Morphology._move_mass] * 2,
    Morphology._remove_link,
    Morphology._remove_mass,
    *[Morphology._toggle_link_type] * 2,
]


def create_random_morphology(limits: MorphologyLimits, sample: UniformSampler) -> Morphology:
    """Return a random triangle of springs, with up to three added masses and one mutation."""
    corners = {mass: (limits.max_span * sample(), limits.max_span * sample()) for mass in range(3)}
    morphology = Morphology(corners, {(0, 1): True, (1, 2): True, (2, 0): True})
    for _ in range(_choose_item([1, 2, 3], sample)):
        morphology._add_mass(limits, sample)
    return morphology.mutate(1, limits, sample)


def _choose_item[T](items: Sequence[T], sample: UniformSampler) -> T:
    return items[int(sample() * len(items))]


def _perturb_point(point: Point, max_offset: float, sample: UniformSampler) -> Point:
    return point[0] + max_offset * (2 * sample() - 1), point[1] + max_offset * (2 * sample() - 1)


def _compute_squared_distance(a: Point, b: Point) -> float:
    return (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1])
