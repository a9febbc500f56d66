"""For each operation, a function that fills a `Program` with launches, given only the shapes."""
