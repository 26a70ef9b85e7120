"""The registry of screens that open with one key from the main screen.

To add a screen, write an `AnimatedScreen` whose constructor takes the session, import it lazily
here and add its `ScreenEntry`. Its key, help text, palette command and tests derive from that
entry.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from textual.binding import Binding

from tui_evo.ui.bindings import create_binding
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasBody, Playable
lazy from tui_evo.ui.editor.screen import EditorScreen
lazy from tui_evo.ui.screens.brain import BrainScreen
lazy from tui_evo.ui.screens.breeding import BreedingScreen
lazy from tui_evo.ui.screens.compare import CompareScreen
lazy from tui_evo.ui.screens.exam import ExamScreen
lazy from tui_evo.ui.screens.history import AncestryScreen, TimelineScreen
lazy from tui_evo.ui.screens.play import EndlessScreen, PlayScreen
lazy from tui_evo.ui.screens.population import PopulationScreen
lazy from tui_evo.ui.screens.runs import RunsScreen
lazy from tui_evo.ui.screens.settings import SettingsScreen


@dataclass(frozen=True)
class ScreenEntry:
    """A screen's declaration.

    Attributes:
        key: The key that opens it.
        name: Its label in the navigation bar.
        description: Its line in the help and the command palette.
        get_screen_class: A lambda that returns its class, so that the import stays lazy.
        required_capability: The capability that the world must have, if any.
        is_read_only: Whether a `SessionView` suffices, so that `watch` offers it too.
    """

    key: str
    name: str
    description: str
    get_screen_class: Callable[[], Callable[[Any], AnimatedScreen[None]]]
    _: KW_ONLY
    required_capability: type | None = None
    is_read_only: bool = False

    @property
    def binding(self) -> Binding:
        """The key binding that calls `action_open_screen` with `name`."""
        return create_binding(self.key, f"open_screen({self.name!r})", self.name, self.description)

    def is_available(self, world: World) -> bool:
        """Return whether the screen can be opened for `world`."""
        return self.required_capability in (None, *world.capabilities)


_ENTRIES = (
    ScreenEntry(
        "u",
        "Settings",
        "Choose the world's, the brain's and the search's settings",
        lambda: SettingsScreen,
    ),
    ScreenEntry(
        "b",
        "Brain",
        "Look inside the champion's brain, and switch parts off",
        lambda: BrainScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "g",
        "Population",
        "Watch the whole generation at once, best to worst",
        lambda: PopulationScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "d",
        "Breeding",
        "Follow one breeding, step by step",
        lambda: BreedingScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "a",
        "Ancestry",
        "Follow the champion's family line back",
        lambda: AncestryScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "t",
        "Timeline",
        "Replay the record holder of any time",
        lambda: TimelineScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "x",
        "Exam",
        "Test the champion in conditions that it never trained on",
        lambda: ExamScreen,
        is_read_only=True,
    ),
    ScreenEntry(
        "v", "Compare", "Run an experiment: compare settings over many seeds", lambda: CompareScreen
    ),
    ScreenEntry(
        "e", "Editor", "Draw a body of your own", lambda: EditorScreen, required_capability=HasBody
    ),
    ScreenEntry(
        "f",
        "Play",
        "Play against the champion yourself",
        lambda: PlayScreen,
        required_capability=Playable,
    ),
    ScreenEntry("l", "Runs", "Continue, watch or delete a saved run", lambda: RunsScreen),
    ScreenEntry(
        "i",
        "Endless",
        "Watch the champion play new courses without end",
        lambda: EndlessScreen,
        required_capability=Playable,
    ),
)
SCREENS = {entry.name: entry for entry in _ENTRIES}
