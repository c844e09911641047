"""The Space's entry point: `python app.py` is `judgeboard serve`."""

import sys

from leaderboard.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
