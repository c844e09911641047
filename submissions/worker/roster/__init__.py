"""Keeps the board current: measures the models that a server lists, within a monthly budget."""
