"""The home folder, the queue, and a submission with its transitions."""
