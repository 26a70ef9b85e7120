"""Editing operations on a body. Each returns a new `Drawing`, so undo is a list of them."""

import math
from dataclasses import replace
from typing import NamedTuple

from tui_evo.bodies.body import DEFAULT_STIFFNESS, Body, Link, Point

# Body names. A drawing has the second until the user sets its stiffness.
DRAWING_NAME, _AUTOMATIC_STIFFNESS_NAME = "drawing", "drawing of automatic stiffness"
BLANK_BODY = Body(stiffness=800.0, name=_AUTOMATIC_STIFFNESS_NAME, solid=True)
_MERGE_DISTANCE = 1e-3


class Drawing(NamedTuple):
    """The editor's immutable state: a possibly invalid body, and the selected mass."""

    body: Body
    selected_mass: int | None = None  # the mass at which the next link starts

    @property
    def has_automatic_stiffness(self) -> bool:
        """Whether the editor may still choose the stiffness."""
        return self.body.name == _AUTOMATIC_STIFFNESS_NAME

    def set_stiffness(self, stiffness: float) -> Drawing:
        """Return a drawing whose stiffness is fixed at `stiffness`."""
        return self._replace(body=replace(self.body, stiffness=stiffness, name=DRAWING_NAME))

    def find_nearest_mass(self, point: Point, max_distance: float) -> int | None:
        """Return the index of the mass nearest to `point`, or None if beyond `max_distance`."""
        distances = [math.dist(point, mass) for mass in self.body.masses]
        return (
            distances.index(min(distances))
            if distances and min(distances) <= max_distance
            else None
        )

    def draw_to(self, point: Point, snap_distance: float, bone: bool) -> Drawing:
        """Return a drawing with the mass at `point` selected, and linked to the previous selection.

        A mass is added if none is within `snap_distance`. If the mass is already selected, it is
        deselected. The link is a bone if `bone`, and replaces any link between the same masses.
        """
        body, mass = self.body, self.find_nearest_mass(point, snap_distance)
        if mass is None:
            body, mass = replace(body, masses=(*body.masses, point)), len(body.masses)
        if mass == self.selected_mass:
            return Drawing(body)
        if self.selected_mass is not None:
            body = _remove_link(body, {self.selected_mass, mass})
            link = ((self.selected_mass, mass),)
            body = (
                replace(body, bones=body.bones + link)
                if bone
                else replace(body, springs=body.springs + link)
            )
        return Drawing(body, mass)

    def move_mass(self, mass: int, point: Point) -> Drawing:
        """Return a drawing with `mass` at `point`."""
        masses = self.body.masses
        return self._replace(
            body=replace(self.body, masses=(*masses[:mass], point, *masses[mass + 1 :]))
        )

    def erase_at(self, mass: int) -> Drawing:
        """Return a drawing without the selection's link to `mass`, or else without `mass`."""
        body = self.body
        if (
            self.selected_mass is not None
            and (unlinked := _remove_link(body, {self.selected_mass, mass})) != body
        ):
            return Drawing(unlinked)

        def renumber_links(links: tuple[Link, ...]) -> tuple[Link, ...]:
            return tuple((a - (a > mass), b - (b > mass)) for a, b in links if mass not in (a, b))

        masses, springs = body.masses[:mass] + body.masses[mass + 1 :], renumber_links(body.springs)
        return Drawing(
            replace(body, masses=masses, springs=springs, bones=renumber_links(body.bones))
        )

    def toggle_solid(self) -> Drawing:
        """Return a drawing with `solid` inverted.

        A body that becomes solid gets an automatic stiffness if it had the default.
        """
        body = replace(self.body, solid=not self.body.solid)
        if body.solid and body.stiffness == DEFAULT_STIFFNESS:
            body = replace(body, stiffness=BLANK_BODY.stiffness, name=_AUTOMATIC_STIFFNESS_NAME)
        return self._replace(body=body)

    def add_reflection(self, axis: float) -> Drawing:
        """Return a drawing with its reflection in the line x = `axis` added, without duplicates."""
        body, mirror_indices = self.body, []
        for x, y in self.body.masses:
            point = round(2 * axis - x, 6), y
            existing = Drawing(body).find_nearest_mass(point, _MERGE_DISTANCE)
            mirror_indices.append(len(body.masses) if existing is None else existing)
            body = replace(body, masses=(*body.masses, point)) if existing is None else body
        existing_links = {frozenset(link) for link in body.links}

        def add_reflected_links(links: tuple[Link, ...]) -> tuple[Link, ...]:
            reflected = ((mirror_indices[a], mirror_indices[b]) for a, b in links)
            return (*links, *(link for link in reflected if frozenset(link) not in existing_links))

        return Drawing(
            replace(
                body,
                springs=add_reflected_links(body.springs),
                bones=add_reflected_links(body.bones),
            )
        )


def _remove_link(body: Body, ends: set[int]) -> Body:
    springs, bones = (
        tuple(link for link in links if {*link} != ends) for links in (body.springs, body.bones)
    )
    return replace(body, springs=springs, bones=bones)
