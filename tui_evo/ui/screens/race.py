"""The race screen: several champions on one track, with their standings."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from tui_evo.analysis.race import Race, Racer
from tui_evo.render.race_replay import RaceReplay
from tui_evo.shapes import Ink
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs.save_as import save_as
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.ui.widgets.standings import Standings
from tui_evo.worlds.base import Guide
lazy from tui_evo.render.film import export_race_gif

_FINISH_SECONDS = 3  # display time of the result before the race restarts
_STANDINGS_RATE = 8  # updates per second; faster digits are unreadable
_MAX_STANDINGS_ROWS = 8  # when the standings are below the track


class ChampionRaceScreen(AnimatedScreen[None]):
    """Loops the replay of `race`. The camera follows the leader or a selected racer."""

    # Inline, because Textual ignores CSS_PATH on the app's default screen.
    DEFAULT_CSS = """
    ChampionRaceScreen #differences { max-height: 4; padding: 0 1; color: $warning; }
    ChampionRaceScreen Standings { text-wrap: nowrap; }
    ChampionRaceScreen .-beside { layout: horizontal; }
    ChampionRaceScreen .-beside Standings { width: 35%; min-width: 32; }
    """
    BINDINGS = [
        create_binding(
            "space", "toggle_pause", "Pause", "Pause the race, or let it go on", footer=True
        ),
        create_binding("r", "restart", "Restart", "Run the race from its start", footer=True),
        create_binding(
            "down", "follow(1)", "Follow", "Follow the next racer in the standings", footer=True
        ),
        create_binding(
            "up", "follow(-1)", "Follow previous", "Follow the racer before, or the leader"
        ),
        create_binding(
            "e", "skip_to_end", "End", "Go to the end, and stay on the result", footer=True
        ),
        create_binding("g", "export_gif", "GIF", "Save the race as a GIF", footer=True),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
        create_binding("q", "app.quit", "Quit", "Quit", footer=True),
    ]

    def __init__(self, race: Race) -> None:
        super().__init__()
        self._race, self._replay = race, RaceReplay(race)
        self._followed_racer: Racer | None = None
        self._time, self._is_paused = 0.0, False
        self._standings_key: object = None  # the inputs of the last standings redraw
        self._replay_view, self._standings = ReplayView(), Standings()

    def compose(self) -> ComposeResult:
        race, is_tall = self._race, self._race.world.is_tall
        skipped = f" · {len(race.skipped)} skipped, which ? lists" if race.skipped else ""
        headline = f"Race · {len(race.racers)} champions · {race.world.name}{skipped}"
        yield PlainText(headline, classes="headline")
        yield PlainText(
            " · ".join([*race.describe_differences(), *race.describe_skipped()]), id="differences"
        )
        units = dict.fromkeys(racer.world.unit for racer in race.racers)
        self._standings.border_title = Content(f"Standings · {', '.join(units)}")
        self._standings.styles.height = (
            "100%" if is_tall else min(len(race.racers), _MAX_STANDINGS_ROWS) + 2
        )
        yield Container(self._replay_view, self._standings, classes="-beside" if is_tall else "")
        yield Footer()

    def build_guide(self) -> Guide:
        description = (
            "Each champion runs its own standard trial, and all are drawn on one track, so they "
            "pass through each other. A letter and a colour tell them apart. The camera stays with "
            "the leader until you follow another. Each keeps the rules that it was bred under: "
            "those that differ are named at the top, and other courses are drawn faintly."
        )
        differences = "\n".join(self._race.describe_differences()) or "All race by the same rules."
        racers = "\n".join(racer.label for racer in self._race.racers)
        skipped = [("Skipped", "\n".join(self._race.skipped))] if self._race.skipped else []
        return [*skipped, ("A race", description), ("Rules", differences), ("Racers", racers)]

    def update_frame(self, seconds: float) -> bool:
        race = self._race
        if not self._is_paused:
            self._time = (self._time + seconds) % (race.seconds + _FINISH_SECONDS)
        time = min(self._time, race.seconds)
        racer = self._replay.get_followed_racer(time)
        title = [
            ("Following " if self._followed_racer else "Leader ", Ink.TITLE),
            (racer.label if racer.name.isascii() else racer.letter, racer.ink),
        ]
        banner = "Finish" if time == race.seconds else "Paused" if self._is_paused else ""
        self._replay_view.ink = racer.ink
        self._replay_view.show(self._replay, time, title, banner)
        standings_key = (
            int(time * _STANDINGS_RATE),
            banner,
            self._followed_racer,
            self._standings.size,
        )
        if standings_key != self._standings_key:
            self._standings_key = standings_key
            self._standings.show_standings(race.get_standings(time), self._followed_racer)
        return not self._is_paused

    def action_toggle_pause(self) -> None:
        """Pause or resume the race."""
        self._is_paused = not self._is_paused

    def action_restart(self) -> None:
        """Play the race from its start."""
        self._time, self._is_paused = 0.0, False

    def action_skip_to_end(self) -> None:
        """Pause at the end of the race."""
        self._time, self._is_paused = self._race.seconds, True

    def action_follow(self, offset: int) -> None:
        """Follow the racer `offset` ranks lower. The cycle includes None, for the leader."""
        order = [None, *(standing.racer for standing in self._race.get_standings(self._time))]
        self._followed_racer = order[(order.index(self._followed_racer) + offset) % len(order)]
        self._replay = RaceReplay(self._race, self._followed_racer)

    def action_export_gif(self) -> None:
        """Export the race to a GIF file that the user picks."""
        self.start_task(
            save_as(self, "Save the race", "race.gif", partial(export_race_gif, self._race))
        )
