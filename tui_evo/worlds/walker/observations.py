"""The walker's sensors, and the order of their values in the observation vector.

To add a sensor, write its kernel in a new module, and list a `Sensor` for it in `Walker.sensors`.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise
from typing import NamedTuple

from tui_evo.bodies.body import Link
from tui_evo.networks.spaces import SpaceSpec

_ACTION_NAME = "spring"


class BodyPart(Enum):
    """A part of a body, for each of which a sensor can have one value."""

    MASS = auto()
    SPRING = auto()


class Sensor(NamedTuple):
    """A group of consecutive observations, each named "`name` `channel`": "strain 0-1".

    Attributes:
        name: The first word of each observation's name, by which `--without` removes the group.
        channels: Fixed labels, or the part of the body that has one value each.
        description: A line of help, in which `{count}` stands for the number of values.
        scale: The typical magnitude of a value.
        get_kernel: Returns `measure(parameters, rows, topology, constants, output)`, which runs
            before each forward pass and writes one row of `output` for each channel. The
            indirection lets the kernel be a lazy import. None if the physics step writes the rows.
    """

    name: str
    channels: tuple[str, ...] | BodyPart
    description: str
    scale: float = 1.0
    get_kernel: Callable[[], Callable[..., None]] | None = None


CLOCK = Sensor(
    "clock", ("sine", "cosine"), "Clock sine and clock cosine: a rhythm of 1.5 beats a second."
)
STRAIN = Sensor(
    "strain",
    BodyPart.SPRING,
    "{count} strains: how far each spring is stretched (+) or squashed (-).",
    scale=0.2,
)
CONTACT = Sensor(
    "contact", BodyPart.MASS, "{count} contacts: 1 while that mass touches the ground, otherwise 0."
)
CORE_SENSORS = CLOCK, STRAIN, CONTACT  # every layout needs these, in any position


class ObservationLayout:
    """The names, scales and positions of one body's observations.

    Attributes:
        spaces: The names and scales of the observations, and the names of the actions.
        slices: Each sensor's range in the observation vector.
    """

    def __init__(
        self, sensors: Sequence[Sensor], masses: Sequence[int], springs: Sequence[Link]
    ) -> None:
        """Lay out `sensors` in order, for these mass numbers and the springs between them."""
        labels = {
            BodyPart.MASS: [str(mass) for mass in masses],
            BodyPart.SPRING: [f"{a}-{b}" for a, b in springs],
        }
        channels = {
            sensor: labels[sensor.channels]
            if isinstance(sensor.channels, BodyPart)
            else sensor.channels
            for sensor in sensors
        }
        bounds = pairwise(accumulate(map(len, channels.values()), initial=0))
        self.slices = {sensor: slice(*pair) for sensor, pair in zip(sensors, bounds, strict=True)}
        self.spaces = SpaceSpec(
            observation_names=tuple(
                f"{each.name} {label}" for each in sensors for label in channels[each]
            ),
            action_names=tuple(f"{_ACTION_NAME} {label}" for label in labels[BodyPart.SPRING]),
            observation_scales=tuple(each.scale for each in sensors for _ in channels[each]),
        )

    def find_masses(self, channel_name: str) -> list[int]:
        """Return the masses that an observation or action belongs to; none for the whole body."""
        name, _, label = channel_name.partition(" ")
        per_part = [each.name for each in self.slices if isinstance(each.channels, BodyPart)]
        if label and name in (*per_part, _ACTION_NAME):
            return [int(mass) for mass in label.split("-")]
        return []
