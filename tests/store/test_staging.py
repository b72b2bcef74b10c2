"""The staging folder's lock and leftovers, and the moves out of it."""

import sys

import pytest
from support.output_folders import contents
from support.trainer_datasets import put

from geomoat.store.staging import PARTIAL, move_in, staging
from geomoat.store.system import locked


@pytest.mark.skipif(sys.platform == "win32", reason="folders cannot be locked")
@pytest.mark.parametrize("exclusive", [False, True])
def test_the_parent_is_locked_for_the_commit_and_only_if_exclusive_before(tmp_path, exclusive):
    was_free = []

    def try_lock(_):
        with locked(tmp_path, wait=False) as is_free:
            was_free.append(is_free)

    put(tmp_path / PARTIAL / "left_by_a_killed_run.txt", "old")
    with staging(tmp_path, PARTIAL, try_lock, exclusive=exclusive) as staged:
        assert list(tmp_path.rglob("*")) == [staged]
        try_lock(staged)
    assert (was_free, list(tmp_path.iterdir())) == ([not exclusive, False], [])


def test_a_leaving_folder_stays_while_it_holds_a_users_file(tmp_path):
    staged, folder = tmp_path / "staged", tmp_path / "folder"
    for path in (staged / "new/a.txt", folder / "old/a.txt", folder / "shared/a.txt", folder / "shared/mine.txt"):
        put(path, "text")
    move_in(staged, folder, ["old/", "old/a.txt", "shared/", "shared/a.txt"], ["new/a.txt"])
    assert (contents(folder).keys(), (folder / "old").exists()) == ({"new/a.txt", "shared/mine.txt"}, False)
