"""The base class of screens that can save the selected individual, or start a run from it."""

from typing import NamedTuple

from tui_evo.arrays import FloatArray
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.state import RunState
from tui_evo.parallel.tasks import run_in_background
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs.save_as import save_champion
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import SessionView

INDIVIDUAL_BINDINGS = [
    create_binding(
        "enter", "branch_run", "Breed from it", "Branch a new run from this creature", footer=True
    ),
    create_binding("s", "save", "Save", "Save this creature as a champion file", footer=True),
]


class SelectedIndividual(NamedTuple):
    """An individual's `genome` and `generation`, and the run `state` that it belongs to."""

    state: RunState
    genome: FloatArray
    generation: int

    def create_champion(self) -> Champion:
        """Return the individual as a champion. This evaluates it, so it may be slow."""
        return self.state.create_champion(self.genome, self.generation)


class IndividualScreen(AnimatedScreen[None]):
    """Implements `INDIVIDUAL_BINDINGS`, which a subclass lists in its `BINDINGS`."""

    _session: SessionView

    def get_selected_individual(self) -> SelectedIndividual | None:
        """Return the selected individual, or None until there is one."""
        raise NotImplementedError

    def action_save(self) -> None:
        """Save the selected individual to a champion file that the user picks."""
        if individual := self.get_selected_individual():
            self.start_task(self._save_champion(individual), "save")

    def action_branch_run(self) -> None:
        """Start a new run from the selected individual, and close the screen."""
        if individual := self.get_selected_individual():
            self.start_task(self._restart_run(individual), "branch_run")

    async def _save_champion(self, individual: SelectedIndividual) -> None:
        await save_champion(self, await run_in_background(individual.create_champion))

    async def _restart_run(self, individual: SelectedIndividual) -> None:
        self._session.restart(ancestor=await run_in_background(individual.create_champion))
        self.notify_info("A new run begins from that creature: press space. l lists the old one.")
        self.close(None)
