"""The slow imports, which the fork server makes once for all its children."""

import gc
import importlib

MODULES = (
    "leaderboard.cli",  # first, since its package sets what Arrow reads as it loads
    "leaderboard.server",
    "leaderboard.tabs.page",
    "openai.resources.chat",
    "huggingface_hub.hf_api",
    "pytest",  # each child imports its parent's main module
    "tests.support.forks",
)

gc.disable()
for name in MODULES:
    importlib.import_module(name)
gc.freeze()  # or each child's first collection would copy every page
gc.set_threshold(50_000)
gc.enable()
