"""Columns that are named like counts are never assumed to be classes, and never passed over in silence."""

import pytest
from support.output_folders import save


@pytest.mark.parametrize(
    ("flags", "is_offered"), [([], True), (["--counts", "n_*"], False), (["--label", "none"], False)]
)
def test_unused_count_columns_are_offered(cli, flags, is_offered):
    save("tiles.csv", [{"id": f"t{number}", "n_house": number % 3} for number in range(30)])
    run = cli("split", "tiles.csv", "--no-report", *flags)
    assert run.status == 0
    assert ("add --counts 'n_*'" in run.err) == is_offered
