"""Whether a judge has changed since it gave its scores."""
