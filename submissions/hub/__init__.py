"""Keeping a board on the Hub: its repos, the backup, the lease, the commit budget, and deploying."""
