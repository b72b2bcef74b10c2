"""The options of HOT's recipe, and the names that its config gives to those of `split`."""

from geomoat.model import values
from geomoat.model.diagnostics import as_flag, option
from geomoat.model.options import OptionSet
from geomoat.model.stages import OUTPUT, RUN

_FLAGS = ("method", "seed", "effort", "output_dir", "json", "overwrite", "config")


class RegionOptions(OptionSet):
    regions_per_project: int = RUN.option(
        "N", f"for {option('method', 'regions')}: clusters in each project", values.whole(3), 10, is_inherited=False
    )
    validation_regions: int | None = RUN.option(
        "N",
        f"for {option('method', 'regions')}: clusters for validation (by default from the ratios)",
        values.whole(1),
        is_inherited=False,
    )
    test_regions: int | None = RUN.option(
        "N",
        f"for {option('method', 'regions')}: clusters for test (by default from the ratios)",
        values.whole(1),
        is_inherited=False,
    )


class StepOptions(OptionSet):
    generate_splits: bool = OUTPUT.switch("write splits.json")
    generate_parquet: bool = OUTPUT.switch("write the Hugging Face dataset and its card")
    generate_stac: bool = OUTPUT.switch("write the STAC collection")


def as_config_key(name: str, value: object = None) -> str | None:
    """An option as a user of `geomoat hot` sets it; None if they cannot."""
    if name in _FLAGS or name in StepOptions.declared():
        return as_flag(name, value)
    if name == "buffer":
        return "buffer_meters" if value is None else f"buffer_meters: {str(value).removesuffix('m')}"
    if name in RegionOptions.declared():
        return name if value is None else f"{name}: {value}"
    return None
