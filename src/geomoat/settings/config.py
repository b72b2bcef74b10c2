"""Config files: YAML whose keys are the options' names, or the `split.json` of an earlier run."""

from pathlib import Path
from typing import Any

from geomoat.errors import InputError
from geomoat.settings.documents import option_name, read_json, read_yaml
from geomoat.settings.stored import check_format


def read_config(path: Path) -> dict[str, Any]:
    document = (read_json(path) if path.suffix.lower() == ".json" else read_yaml(path, as_text=True)) or {}
    if isinstance(document, dict) and "format_version" in document:
        check_format(document, path)
        document = document.get("settings")
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold one setting a line, such as 'buffer: 900m'.")
    settings = {option_name(key): value for key, value in document.items() if value is not None}
    if "config" in settings:
        raise InputError(f"{path} names another config file. Put all the settings in one.")
    return settings
