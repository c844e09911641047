"""The Space's entry point: `python app.py` is `judgeboard serve --sync`."""

import sys

from leaderboard.cli import main

if __name__ == "__main__":
    main(["serve", "--sync", *sys.argv[1:]])
