"""Checks that an installed program starts in a terminal and evolves: first_launch.py PROGRAM"""

import sys

from tests.support.terminal import Terminal

if __name__ == "__main__":
    with Terminal([sys.argv[1]], env={"PYTHONPATH": ""}) as terminal:
        terminal.wait_for("Generation 0")
        terminal.send_keys("n")
        terminal.wait_for("generation 1")
