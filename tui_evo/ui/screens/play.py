"""Screens that play new episodes of a `Playable` world: against the user, or endlessly."""

import math
import secrets
from typing import cast

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.events import Key
from textual.keys import format_key

from tui_evo.errors import escape_unprintable
from tui_evo.shapes import Ink
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.worlds.base import Guide
from tui_evo.worlds.capabilities import Playable
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import Replay

_ENDLESS_SPEEDS = (1, 4, 16)
_MIN_EPISODE_SECONDS = 1.0  # minimum display time of an episode
_FAILURE_SECONDS = 5.0  # display time of an episode's error message


_COUNTDOWN_SECONDS = 3
_PLAY_SPEEDS = {1.0: "full", 0.5: "half", 0.25: "quarter"}


class PlayScreen(AnimatedScreen[None]):
    """The user plays an episode by keyboard, beside the champion on the same seed."""

    DEFAULT_CSS = "PlayScreen #keys { height: auto; max-height: 2; padding: 0 1; }"
    BINDINGS = [
        create_binding("r", "restart", "Again", "Play again on a new course", footer=True),
        create_binding(
            "s",
            "cycle_speed",
            "Speed",
            "Full, half or quarter speed, for a laggy link",
            footer=True,
        ),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._world, self._champion = cast(Playable, session.run.world), session.champion
        self._replay_views = ReplayView(Ink.ACCENT, "you"), ReplayView(tag="champion")
        self._headline = PlainText(" ", classes="headline")
        self._speed = 1.0
        self.action_restart()

    def build_guide(self) -> Guide:
        return [
            (
                "Playing",
                f"After the countdown: {self._format_key_legend().plain}. You and the champion "
                "play the same new course, moved by the same code. Your side shows the champion "
                "as a faint ghost, and as ○ on the bar. The game stands still while this help is "
                "open.",
            )
        ]

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Horizontal(*self._replay_views)
        yield PlainText(self._format_key_legend(), id="keys")
        yield Footer()

    def _format_key_legend(self) -> Content:
        return Content(" · ").join(
            Content.assemble(
                (escape_unprintable(format_key(name)), "bold $accent"),
                " ",
                escape_unprintable(description),
            )
            for name, description in self._world.key_descriptions.items()
        )

    def action_restart(self) -> None:
        """Start the countdown to an episode with a new random seed."""
        self._seed = secrets.randbits(31) + 1
        self._key_presses: list[tuple[float, str]] = []
        self._time = -float(_COUNTDOWN_SECONDS)
        self._player_replay = self._record_player_replay()
        self._champion_replay = record_safely(
            lambda: self._world.record_policy_episode(
                self._champion.batch, self._seed, is_long=False
            ),
            self._champion.world.spaces,
        )

    def _record_player_replay(self) -> Replay:
        """Return the user's episode, simulated from the start with the key presses so far."""
        spaces = self._champion.world.spaces
        return record_safely(
            lambda: self._world.record_keyboard_episode(self._key_presses, self._seed), spaces
        )

    def on_key(self, event: Key) -> None:
        """Record a key of the world. It overrides the screen's binding, which the palette keeps."""
        key_names = event.key, event.character, event.key.lower()
        key_name = next(
            (name for name in key_names if name and name in self._world.key_descriptions), None
        )
        if key_name is None or event.key == "escape":
            return
        event.stop()
        event.prevent_default()
        if 0 <= self._time < self._player_replay.seconds:
            self._key_presses.append((self._time, key_name))
            self._player_replay = self._record_player_replay()
            self.request_frame()

    def action_cycle_speed(self) -> None:
        """Halve the speed, wrapping from the slowest to full speed."""
        self._speed = self._speed / 2 if self._speed > min(_PLAY_SPEEDS) else max(_PLAY_SPEEDS)

    def update_frame(self, seconds: float) -> bool:
        self._time += seconds * (self._speed if self._time >= 0 else 1)
        time = max(self._time, 0)
        player_replay, champion_replay = self._player_replay, self._champion_replay
        # A live episode is simulated on demand, so advance it before reading its duration.
        player_replay.call_with_fallback(lambda replay: replay.get_running_score(time))
        banner, headline = "", f"Play against the champion · {_PLAY_SPEEDS[self._speed]} speed"
        if self._time < 0:
            banner = f"Ready in {math.ceil(-self._time)}"
        elif time >= player_replay.seconds:
            player_score, champion_score = player_replay.result, champion_replay.result
            if math.isnan(player_score + champion_score):
                banner = "No result"
            else:
                margin = player_score - champion_score
                banner = "You win!" if margin > 0 else "The champion wins" if margin else "A draw"
                scores = f"you {player_score:g}, the champion {champion_score:g}"
                headline = f"{banner} · {self._champion.world.unit}: {scores}"
        self._headline.show(headline)
        self._replay_views[0].ghost_replay = champion_replay
        self._replay_views[0].show(player_replay, time, [("You", Ink.TITLE)], banner)
        self._replay_views[1].show(champion_replay, time, [("The champion", Ink.TITLE)])
        return time < max(player_replay.seconds, champion_replay.seconds)


class EndlessScreen(AnimatedScreen[None]):
    """The champion plays one randomly seeded episode after another."""

    BINDINGS = [
        create_binding(
            "s", "cycle_speed", "Speed", "Play at 1, 4 or 16 times the speed", footer=True
        ),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "Endless play",
            "The champion plays one new course after another. When it fails or finishes "
            "one, the next begins. Evolution goes on meanwhile.",
        )
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._world, self._champion = cast(Playable, session.run.world), session.champion
        self._replay_view, self._headline = ReplayView(), PlainText(" ", classes="headline")
        self._scores: list[float] = []
        self._speed = _ENDLESS_SPEEDS[0]
        self._start_episode()

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._replay_view, Footer())

    def action_cycle_speed(self) -> None:
        """Select the next playback speed."""
        index = _ENDLESS_SPEEDS.index(self._speed)
        self._speed = _ENDLESS_SPEEDS[(index + 1) % len(_ENDLESS_SPEEDS)]

    def update_frame(self, seconds: float) -> bool:
        self._time += seconds * self._speed
        min_seconds = (
            _FAILURE_SECONDS * self._speed if self._replay.failure else _MIN_EPISODE_SECONDS
        )
        if self._time >= max(self._replay.seconds, min_seconds):
            self._scores.append(self._replay.result)
            self._start_episode()
        valid_scores = [score for score in self._scores if not math.isnan(score)]
        best_label = (
            f" · best {max(valid_scores):,g} {self._champion.world.unit}" if valid_scores else ""
        )
        self._headline.show(f"Endless play · {self._speed}× speed{best_label}")
        self._replay_view.show(
            self._replay, self._time, [(f"Course {len(self._scores) + 1}", Ink.TITLE)]
        )
        return True

    def _start_episode(self) -> None:
        seed, self._time = secrets.randbits(31) + 1, 0.0
        self._replay = record_safely(
            lambda: self._world.record_policy_episode(self._champion.batch, seed, is_long=True),
            self._champion.world.spaces,
        )
