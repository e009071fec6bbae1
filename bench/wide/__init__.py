"""Times every call and command on inputs of many sizes and shapes: `python -m bench.wide`."""
