"""The Brain screen."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Walker
from tui_evo.worlds.capabilities import Traceable


class UntracedWalker(Walker):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.restrict_capabilities({Traceable: False})


async def test_ablation_rescores_copy_and_leaves_champion_unchanged():
    run = create_evolved_run(Walker(), 10)
    champion, ablated_weights = run.champion, run.champion.weights.copy()
    ablated_weights[2:104:13] = 0  # weights from the first strain input
    ablated_weights[104::9] = 0  # weights from the first hidden unit
    async with launch_app(run) as ui:
        await ui.press("b", "down", "down", "enter", "up", "up", "right", "enter")
        await ui.wait_for_text(
            f"with 2 off: {Walker().evaluate([ablated_weights])[0]:.2f}", "Footfalls", "spring 1-3"
        )
        await ui.press("a", "n", "w", "up")
        await ui.wait_for_text("widths · paused", "contact 3 → unit 8: ")
    assert Walker().evaluate([champion.weights])[0] == champion.fitness


async def test_brain_screen_supports_untraceable_world_with_all_inputs_masked():
    run = create_evolved_run(UntracedWalker(), 2, without="clock,strain,contact", memory=True)
    async with launch_app(run, size=(80, 24)) as ui:
        await ui.press("b")
        await ui.wait_for_text("clock sine: taken away", "delayed", "Champion")
        await ui.press("right", "enter", "n")
        await ui.wait_for_text("with 1 off")
        assert "Footfalls" not in ui.text
