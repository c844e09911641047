"""A regular package, so that one named tests inside a dependency cannot hide it."""
