"""Analyses across judges that hold on either track."""
