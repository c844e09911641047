"""Accepting submissions, and what their owners and the operator may do with them."""
