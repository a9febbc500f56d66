"""For each kind of work, a function that fills a `Program` with launches, given only the shapes."""
