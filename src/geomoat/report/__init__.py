"""The views of a run: report.html, and a Matplotlib figure."""
