"""The entry point of `python -m tui_evo`."""

from tui_evo.cli import main

if __name__ == "__main__":
    main()
