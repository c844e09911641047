"""What people touch: the site, the routes and the command line. Its Python names are internal."""

import os

# Both are read as their libraries load. Arrow's own allocator holds on to freed memory after a large file.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
