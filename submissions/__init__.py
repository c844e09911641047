"""Carries a submission from receipt to publication. Internal: use the command line or the HTTP routes."""
