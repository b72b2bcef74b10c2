"""A paragraph for a paper. Every sentence comes from what the run did and measured, and claims no more."""

from geomoat.outcome import Outcome
from geomoat.version import __version__


def methods_paragraph(outcome: Outcome) -> str:
    return f"We used geomoat {__version__} on {len(outcome.catalog):,} items. {outcome.verdict}"
