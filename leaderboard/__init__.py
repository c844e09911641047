"""What people touch: the site, the routes and the command line. Its Python names are internal."""
