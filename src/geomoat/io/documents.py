"""Reading YAML and JSON files, with limits on their size and depth."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from geomoat.model.errors import InputError
from geomoat.model.stored import check_format

MOST_BYTES = 1_000_000
MOST_NESTING = 20


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise _unreadable(path, error) from error
    except RecursionError as error:
        raise too_deep(path) from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend it, or export it again as UTF-8.") from error


def too_deep(path: object) -> InputError:
    """The error for a document whose nesting exhausts the parser's recursion."""
    return InputError(f"{path} is nested hundreds of levels deep, which no data or settings need.")


def read_yaml(path: Path, *, as_text: bool = False) -> Any:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MOST_BYTES + 1), path, as_text=as_text)
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}.")


def parse_yaml(content: bytes, path: Path, *, as_text: bool = False) -> Any:
    """A small YAML document. With `as_text`, values stay as written: `0081` is an id, and `no` a column."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            for key, count in Counter(_option_name(key.value) for key, _ in node.value).items():
                if count > 1 and as_text:  # YAML keeps the last, which could lose a link unseen
                    raise ValueError(f"it sets {key!r} twice. Give several values as a list: [a, b]")
            return super().construct_mapping(node, deep)

    for tag in ("int", "float", "timestamp", "bool") if as_text else ():
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", Loader.yaml_constructors["tag:yaml.org,2002:str"])
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is larger than the {MOST_BYTES:,} bytes that a YAML file may have.")
    try:
        depth = 0
        for event in yaml.parse(content, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_NESTING:
                raise ValueError(f"it is nested more than {MOST_NESTING} levels deep")
        document = yaml.load(content, Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not plain YAML in UTF-8 or UTF-16: {' '.join(str(error).split())}") from error
    _limit_aliases(document, path)
    return document


def _limit_aliases(document: Any, path: Path) -> None:
    """Refuse a document whose aliases expand to too many values, as those of a short file can."""
    waiting, seen = [document], 0
    while waiting:
        node = waiting.pop()
        if not isinstance(node, dict | list):
            continue
        members = node.values() if isinstance(node, dict) else node
        seen += len(members)
        if seen > MOST_BYTES:
            raise InputError(f"The aliases in {path} expand to more than {MOST_BYTES:,} values.")
        waiting.extend(members)


def _option_name(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def read_config(path: Path) -> dict[str, Any]:
    """The options that a config file sets, or that an earlier run recorded in its split.json."""
    document = (read_json(path) if path.suffix.lower() == ".json" else read_yaml(path, as_text=True)) or {}
    if isinstance(document, dict) and "format_version" in document:
        check_format(document, path)
        document = document.get("settings")
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold one setting a line, such as 'buffer: 900m'.")
    options = {_option_name(key): value for key, value in document.items() if value is not None}
    if "config" in options:
        raise InputError(f"{path} names another config file. Put all the settings in one.")
    return options
