"""The options of `withhold` alone."""

from dataclasses import dataclass

from geomoat.settings.common import Settings


@dataclass(frozen=True)
class WithholdSettings(Settings):
    pass
