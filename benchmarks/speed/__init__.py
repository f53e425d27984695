"""Times imagelint beside the floors and its peers. Run `python -m benchmarks.speed --help`."""
