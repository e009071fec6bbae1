"""Palate, a feed-ranking server."""

import os

# These libraries read their settings when first imported, and would otherwise report usage.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Threads that spin while they wait make training crawl beside a busy server.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
