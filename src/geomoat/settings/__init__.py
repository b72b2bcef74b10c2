"""Every option, defined once for flags, keywords and config files. Nothing here imports NumPy."""

from geomoat.settings.common import Settings
from geomoat.settings.values import Distance

__all__ = ["Distance", "Settings"]
