"""The Textual app. No other package imports Textual or plotext."""

from tui_evo.ui.tuning import set_max_frame_rate

set_max_frame_rate()
