"""Ranks one's own systems by a judge's scores, with no benchmark."""
