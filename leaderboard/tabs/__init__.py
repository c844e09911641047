"""The Gradio page: its tabs hold HTML from our own routes."""
