"""One module for each command, which only wires the stages together."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from geomoat.compute.workers import using_scheduler
from geomoat.model.options import Request
from geomoat.model.stages import OutputOptions

if TYPE_CHECKING:
    from geomoat.workflows.result import Result


def run(inputs: Sequence[object], request: Request) -> Result:
    """Do what the request asks. Its workflow is imported only now, since that loads NumPy and Numba."""
    with using_scheduler(request.options(OutputOptions).scheduler):
        result: Result = import_module(f"{__name__}.{request.command.name}").run(inputs, request)
    return result
