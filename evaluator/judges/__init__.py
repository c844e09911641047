"""Asking a model to judge: prompts, reply parsing, the endpoint client and the resumable runner."""
