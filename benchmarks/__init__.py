"""Speed and memory, measured beside other programs. Start with `python -m benchmarks --help`."""
