"""Gives a public function the options of its command as named, typed and documented keywords.

`help()` and notebooks read what this sets. Editors read `__init__.pyi`, which docs/write_reference.py writes from it.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any, TypeVar

from geomoat.model import values
from geomoat.model.diagnostics import as_keyword, spell
from geomoat.model.options import Command, Option

PLACEHOLDER = "**options\n"
"""The line of a docstring that the keywords take the place of."""

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(command: Command, without: Collection[str] = ()) -> Callable[[Function], Function]:
    options = {name: each for name, each in command.options.items() if name not in without}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function, eval_str=True)
        own = [each for each in signature.parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        keywords = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=each.default, annotation=_accepted(each))
            for name, each in options.items()
        ]
        entries = "".join(_entry(keyword, options[keyword.name]) for keyword in keywords)
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(PLACEHOLDER, entries)
        return function

    return decorate


def _accepted(option: Option) -> Any:
    kind = next(iter(inspect.signature(option.parse).parameters.values())).annotation
    if kind is object:
        return kind
    if option.parse is values.named_file:
        kind |= Mapping[str, object]
    return (kind | Sequence[str] if option.repeats else kind) | None


def _entry(keyword: Parameter, option: Option) -> str:
    """A parameter as NumPy's docstring standard has it."""
    kind = re.sub(r"\b(collections\.abc|os)\.| \| None", "", inspect.formatannotation(keyword.annotation))
    default = "optional" if option.default is None else f"default {option.default!r}"
    form = f" ({option.placeholder})" if re.search(r"[|=,:]", option.placeholder) else ""
    meaning = spell(option.help, as_keyword)
    kind = "path or table" if kind == "object" else kind
    return f"{keyword.name} : {kind}, {default}\n    {meaning[0].upper()}{meaning[1:]}{form}.\n"
