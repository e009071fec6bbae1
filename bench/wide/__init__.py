"""Times every call and command on inputs of many sizes and shapes: `python -m bench.wide`."""

import sys
from pathlib import Path

# The Python client is a package of its own, which the server's environment does not install.
sys.path.append(str(Path(__file__).parents[2] / "clients" / "python" / "src"))
