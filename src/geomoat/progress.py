"""What a run says while it works. The command line shows it on standard error; Python users can enable the logger."""

import logging

logger = logging.getLogger("geomoat")


def tell(fact: str) -> None:
    """A line that stays on the screen."""
    logger.info(fact)


def working(step: str) -> None:
    """The step now under way, which is shown only while it lasts."""
    logger.debug(step)
