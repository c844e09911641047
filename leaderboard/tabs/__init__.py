"""The Gradio page: a module per tab."""
