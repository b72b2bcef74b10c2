"""A fault is explained once, and a folder's every split is offered."""

import shlex
from pathlib import Path

from support.output_folders import save


def test_rare_classes_get_one_warning_and_are_named_in_the_verdict(cli):
    save("a.csv", [{"id": n, "site": n // 10, "label": "rare" if n < 10 else "ab"[n % 2]} for n in range(200)])
    before, verdict = cli("split", "a.csv", "--group", "site", "--no-report").out.split("No group spans")
    assert before.count("'rare'") == 1 and "too few separate places" in before
    assert "cannot be scored in test, which has no 'rare'" in verdict


def test_a_class_that_training_lacks_is_a_warning(cli):
    save("a.csv", [{"id": n, "label": "rare" if n < 2 else "ab"[n % 2]} for n in range(40)])
    save("pins.csv", [{"id": n, "split": "test"} for n in range(2)])
    run = cli("split", "a.csv", "--pin", "pins.csv", "--no-report")
    assert "A model cannot learn the classes that train lacks: 'rare'." in run.out


def test_an_audit_offers_every_set_of_files_that_are_named_after_splits(cli):
    Path("set").mkdir()
    point = '{"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [10, 50]}}'
    for name in ("all_tiles", "training_barns", "testing_barns", "training_tiles", "testing_tiles", "val_notes"):
        Path(f"set/{name}.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{point}]}}')
    commands = [shlex.split(line)[2:] for line in cli("audit", "set").err.splitlines() if line.startswith("  geomoat")]
    assert [[(each.split("=")[0], Path(each).stem) for each in command] for command in commands] == [
        [("train", f"training_{kind}"), ("test", f"testing_{kind}")] for kind in ("barns", "tiles")
    ]
