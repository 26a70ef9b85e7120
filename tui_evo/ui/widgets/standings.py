"""The standings of a race."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from textual.content import Content

from tui_evo.analysis.race import Racer, Standing
from tui_evo.ui.themes import get_ink_variable
from tui_evo.ui.widgets.base import PlainText

_MIN_COLUMN_WIDTH = 19  # cells


class Standings(PlainText):
    """Each racer's rank, name, score and bar, in as many columns as needed."""

    def __init__(self) -> None:
        super().__init__(" ", classes="box")

    def show_standings(self, standings: Sequence[Standing], followed: Racer | None) -> None:
        """Show `standings`; if they do not all fit, show the page that contains `followed`."""
        width, row_count = self.size
        if not (width and row_count):
            return
        column_count = min(
            math.ceil(len(standings) / row_count), max(width // _MIN_COLUMN_WIDTH, 1)
        )
        followed_index = next(
            (index for index, standing in enumerate(standings) if standing.racer is followed), 0
        )
        start = followed_index - followed_index % (column_count * row_count)
        page = standings[start : start + column_count * row_count]
        column_width = (width + 1) // column_count - 1
        score_width = max(len(standing.formatted_score) for standing in standings)
        name_width = max(Content(standing.racer.label).cell_length for standing in standings)
        name_width = max(min(name_width, column_width - score_width - 4), 2)
        max_scores: dict[str, float] = {}  # by score scale: the final score of a full bar
        for _, racer, _ in standings:
            scale = racer.world.score_scale
            max_scores[scale] = max(max_scores.get(scale, 0), racer.replay.result)

        def format_line(standing: Standing) -> Content:
            rank, racer, score = standing
            ink, max_score = get_ink_variable(racer.ink), max_scores[racer.world.score_scale]
            name = Content(racer.label).truncate(name_width, ellipsis=True, pad=True)
            bar_width = max(column_width - name_width - score_width - 5, 0)
            fraction = min(score / max_score, 1) if max_score > 0 and score > 0 else 0
            return Content.assemble(
                (f"{rank:>2} ", "$ink-muted"),
                name.stylize(f"{ink} reverse" if racer is followed else ink),
                f" {standing.formatted_score:>{score_width}} ",
                ("━" * round(fraction * bar_width), ink),
            ).truncate(column_width, pad=True)

        lines = [format_line(standing) for standing in page]
        by_column = (
            lines[offset : offset + row_count] for offset in range(0, len(lines), row_count)
        )
        by_row = zip_longest(*by_column, fillvalue=Content())
        self.show(Content("\n").join(Content(" ").join(row) for row in by_row))
