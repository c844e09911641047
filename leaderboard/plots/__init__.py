"""Plotly figures as plain data, drawn in the browser from published results."""
