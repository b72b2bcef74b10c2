"""The table under the verdict stays readable."""

from support.output_folders import save


def table(cli, counts, *flags):
    save("tiles.csv", [{"id": f"t{number}", **counts} for number in range(60)])
    run = cli("split", "tiles.csv", "--counts", "n_*", "--no-report", *flags)
    assert run.status == 0, run.err
    return [" ".join(line.split()) for line in run.out.splitlines()]


def test_pixel_counts_are_in_millions(cli):
    assert "road 48.0M / 48.0M 6.0M / 6.0M 6.0M / 6.0M" in table(cli, {"n_road": 1_000_000})


def test_of_many_classes_the_commonest_are_shown(cli):
    names = [line.split()[0] for line in table(cli, {f"n_c{size:02}": size for size in range(1, 31)})]
    assert names[names.index("items") :][:17] == ["items", *(f"c{size}" for size in range(16, 31)), "All"]


def test_many_splits_go_down_the_side(cli):
    assert "fold_6 10 / 10 20 / 20 30 / 30" in table(cli, {"n_a": 1, "n_b": 2, "n_c": 3}, "--folds", 6)
