"""Choosing among models and prompts on one part of the labels, and measuring the choice on the other."""
