"""A run for people to look at: report.html, and a picture for Matplotlib."""
