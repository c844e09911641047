"""What a board does by itself: running, measuring, screening, publishing, verifying and importing."""
