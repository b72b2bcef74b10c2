"""The Open Forest Observatory's withholding of ground plots and drone missions."""
