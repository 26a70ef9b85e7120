"""A preview of a file or a run: a looping replay and its settings, loaded in a thread."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.evolution.champion import Champion
from tui_evo.parallel.tasks import run_in_background
from tui_evo.parallel.threads import Threads
from tui_evo.shapes import Ink
from tui_evo.strategies import STRATEGIES, STRATEGY, get_unused_settings
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui.screens.base import FRAMES_PER_SECOND, BaseScreen
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.worlds.base import World
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import BlankReplay, Replay


def describe_champion(champion: Champion) -> str:
    """Return its score and generation. This plays the test episodes, so call it in a thread."""
    with suppress(UserError):  # the score is then labeled as a validation score
        champion.run_test(Threads(1))
    return f"{champion.describe_score()}, generation {champion.generation:,}"


class PreviewContent(NamedTuple):
    """What a `Preview` shows. Building it may simulate episodes, so do that in a thread."""

    replay: Replay
    description: Content

    @classmethod
    def from_world(cls, world: World) -> PreviewContent:
        """Return the initial scene and settings of `world`."""
        return cls(
            record_safely(world.get_initial_replay, world.spaces),
            _format_settings_row("World", _get_world_settings(world)),
        )

    @classmethod
    def from_champion(cls, champion: Champion) -> PreviewContent:
        """Return the replay, score and settings of `champion`."""
        world = champion.world
        score = describe_champion(champion)
        rows = [
            Content.styled(escape_unprintable(champion.title), "bold $ink-title"),
            Content.styled(escape_unprintable(score), "$ink-star"),
            _format_settings_row("World", _get_world_settings(world)),
            _format_settings_row("Brain", champion.brain.settings),
            _format_settings_row("Search", _get_search_settings(champion)),
        ]
        replay = record_safely(champion.record_replay, world.spaces)
        return cls(replay, Content("\n").join(row for row in rows if row))

    @classmethod
    def from_message(cls, message: str, style: str = "$ink-muted") -> PreviewContent:
        """Return `message` in `style`, with a blank replay."""
        return cls(BlankReplay(), Content.styled(message, style))


class Preview(Container):
    """A looping replay with a description."""

    def __init__(self) -> None:
        super().__init__()
        self._replay_view, self._description = LoopingReplayView(), PlainText()
        self._pending_loader: Callable[[], PreviewContent] | None = None
        self._is_loading = False

    def compose(self) -> ComposeResult:
        yield from (self._replay_view, self._description)

    def on_mount(self) -> None:
        self._frame_timer = self.set_interval(
            1 / FRAMES_PER_SECOND, self._advance_frame, pause=True
        )

    def show_message(self, message: str) -> None:
        """Show only `message`, and discard the result of any load in progress."""
        self._pending_loader = None
        self._show_content(PreviewContent.from_message(message))

    def load(self, loader: Callable[[], PreviewContent]) -> None:
        """Call `loader` in a thread, and show its result or its `UserError`.

        One loader runs at a time and only the latest waits, so scrolling a list skips entries.
        """
        self.show_message("Loading…")
        self._pending_loader = loader
        if not self._is_loading:
            self._is_loading = True
            self.run_worker(self._run_loaders())

    async def _run_loaders(self) -> None:
        while loader := self._pending_loader:
            try:
                content = await run_in_background(loader)
            except UserError as error:
                content = PreviewContent.from_message(str(error), "$error")
            if self._pending_loader is loader:
                self._pending_loader = None
                self._show_content(content)
        self._is_loading = False

    def _show_content(self, content: PreviewContent) -> None:
        self._replay_view.play(content.replay, [("Preview", Ink.TITLE)])
        self._description.show(content.description)
        if content.replay.seconds:
            self._last_frame_time = self._base_screen.services.get_time()
            self._frame_timer.resume()
        elif self.is_mounted:
            self._frame_timer.pause()

    @property
    def _base_screen(self) -> BaseScreen[Any]:
        return cast(BaseScreen[Any], self.screen)

    def _advance_frame(self) -> None:
        if self._base_screen.is_active and not self._base_screen.services.is_connection_busy:
            now = self._base_screen.services.get_time()
            self._replay_view.advance(now - self._last_frame_time)
            self._last_frame_time = now


def _get_world_settings(world: World) -> dict[str, str]:
    values = {
        setting.name: setting.format_value(world.get_setting_value(setting.name))
        for setting in world.SETTINGS
    }
    return {"": world.name, **values}


def _get_search_settings(champion: Champion) -> dict[str, Any]:
    """Return the run settings that affected the search. A file may name any strategy, or none."""
    strategy = champion.run_settings.get(STRATEGY.name)
    unused = get_unused_settings(strategy) if strategy in STRATEGIES else []
    if not champion.run_settings.get(EVOLVE_BODY.name):
        unused.append(EVOLVE_BODY)
    excluded_names = {*champion.brain.settings, *(setting.name for setting in unused)}
    return {
        name: value for name, value in champion.run_settings.items() if name not in excluded_names
    }


def _format_settings_row(heading: str, settings: Mapping[str, Any]) -> Content:
    entries = []
    for name, value in settings.items():
        text = ("on" if value else "off") if isinstance(value, bool) else value
        if value is not None:
            entries.append(escape_unprintable(f"{name.replace('_', ' ')} {text}".strip()))
    if not entries:
        return Content()
    return Content.assemble((f"{heading} ", "$ink-muted"), ", ".join(entries))
