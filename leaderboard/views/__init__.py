"""The pages that are read, as escaped HTML: the same templates serve the site and the offline report."""
