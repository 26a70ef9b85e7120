"""python -m benchmarks.novelty hard_maze.txt: trials to solve the published hard maze.

The file is at https://github.com/jal278/mazerobot-python. Tuning used seeds from 7000.
"""

import sys

from benchmarks.poles import report_trials_to_solve
from tui_evo import load_world

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    report_trials_to_solve(
        "novelty", "17,500", load_world("maze", maze=sys.argv[1]), strategy="novelty"
    )
