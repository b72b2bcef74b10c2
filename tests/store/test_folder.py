import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.output_folders import boxes, contents, listing, save, splits_in

from geomoat.model.errors import InputError
from geomoat.store.folder import replacing

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, limits and locks of POSIX")
FIRST = {f"{n:04}.jpg": ("train", "val", "test")[n % 3] for n in range(30)}
SECOND = {f"{n:04}.jpg": ("train", "test")[n % 2] for n in range(30)}
REPLACE = ["export", "boxes.csv", "--manifest", "second.csv", "-o", "out", "--overwrite"]


@pytest.fixture
def earlier(cli):
    """The contents of the folder `out`, with a split and the user's own files in it."""
    save("second.csv", listing(SECOND))
    cli("export", save("boxes.csv", boxes()), "--manifest", save("first.csv", listing(FIRST)), "-o", "out")
    Path("out/runs").mkdir()
    Path("out/runs/weights.pt").write_text("mine")
    return contents("out")


def test_the_same_split_is_written_again_without_a_flag(cli, earlier):
    Path("out/train.csv").unlink()
    assert cli("export", "boxes.csv", "--manifest", "first.csv", "-o", "out").status == 0
    assert contents("out") == earlier


def test_a_different_split_needs_overwrite(cli, earlier):
    run = cli(*REPLACE[:-1])
    assert (run.status, "--overwrite" in run.err, contents("out")) == (2, True, earlier)


def test_an_edited_manifest_is_a_different_split(cli, earlier):
    save("out/split_manifest.csv", listing(FIRST | {"0000.jpg": "test"}))
    assert cli("export", "boxes.csv", "--manifest", "first.csv", "-o", "out").status == 2


@pytest.mark.parametrize("from_within", [False, True])
def test_replacing_keeps_the_previous_manifest_and_the_users_files(cli, earlier, monkeypatch, tmp_path, from_within):
    monkeypatch.chdir("out" if from_within else ".")
    for _ in range(2):
        paths = tmp_path / "boxes.csv", "--manifest", tmp_path / "second.csv", "-o", tmp_path / "out"
        assert cli("export", *paths, "--overwrite").status == 0
    now = contents(tmp_path / "out")
    assert set(now) == set(earlier) - {"val.csv"} | {"split_manifest.previous.csv"}
    assert now["split_manifest.previous.csv"] == earlier["split_manifest.csv"]
    assert (now["runs/weights.pt"], splits_in(tmp_path / "out")) == (b"mine", SECOND)
    assert Path.cwd().exists()
    assert not list(tmp_path.rglob("*partial*"))


def test_only_an_empty_folder_of_the_users_is_written(cli, earlier):
    Path("empty").mkdir()
    assert cli(*REPLACE, "-o", "empty").status == 0
    for place, message in {"out/runs": "did not write", "boxes.csv": "is a file", "boxes.csv/x": "is a file"}.items():
        run = cli(*REPLACE, "-o", place)
        assert (run.status, message in run.err) == (2, True)
    assert contents("out") == earlier


def test_a_users_file_is_not_replaced_by_one_of_the_same_name(cli, earlier):
    cli(*REPLACE)
    Path("out/val.csv").write_text("mine")
    run = cli(*REPLACE, "--manifest", "first.csv")
    assert (run.status, "not written by geomoat" in run.err, Path("out/val.csv").read_text()) == (2, True, "mine")


def test_an_input_in_the_folder_is_neither_changed_nor_removed(cli, earlier):
    for name in ("train.csv", "val.csv"):
        run = cli("export", f"out/{name}", *REPLACE[2:])
        assert (run.status, "is an input of this run" in run.err, contents("out")) == (2, True, earlier)
    shutil.copyfile("boxes.csv", "out/mine.csv")
    assert cli("export", "out/mine.csv", *REPLACE[2:]).status == 0
    assert contents("out")["mine.csv"] == Path("boxes.csv").read_bytes()


def test_the_inventory_cannot_name_files_outside_the_folder(cli, earlier, monkeypatch):
    inventory = Path("out/.geomoat/files.json")
    inventory.write_text(json.dumps([*json.loads(inventory.read_text()), "../first.csv"]))
    monkeypatch.chdir("out")
    assert cli("export", "../boxes.csv", "--manifest", "../second.csv", "-o", ".", "--overwrite").status == 0
    assert Path("../first.csv").exists()


def test_the_later_of_two_runs_meets_the_split_of_the_earlier(tmp_path):
    with pytest.raises(InputError, match="different split"), replacing(tmp_path / "out") as slow:
        save(slow / "split_manifest.csv", listing(SECOND))
        with replacing(tmp_path / "out") as quick:
            save(quick / "split_manifest.csv", listing(FIRST))
        assert slow.exists()
    assert splits_in(tmp_path / "out") == FIRST


def python(program, *arguments):
    launch = f"import os, resource, signal, sys\nfrom geomoat.cli import launch, main\n{program}"
    return subprocess.Popen([sys.executable, "-c", launch, *arguments], stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
@posix
def test_runs_into_one_folder_at_once_leave_one_split_whole(cli, earlier):
    program = "sys.exit(max(main(sys.argv[1:]) for _ in range(5)))"
    runs = [python(program, *REPLACE, "--manifest", name) for name in ("first.csv", "second.csv")]
    assert [(run.communicate()[1].count("Traceback"), run.returncode) for run in runs] == [(0, 0), (0, 0)]
    found = contents("out")
    assert cli(*REPLACE, "--manifest", "first.csv" if splits_in("out") == FIRST else "second.csv").status == 0
    assert contents("out") == found


KILL_AT_EVERY_STEP = """
import itertools, pathlib, shutil
from geomoat.store.folder import replacing

def die_at(step, steps=itertools.count()):
    def hook(event, arguments):
        changes = event in ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "os.chmod", "shutil.copyfile")
        if (changes or event == "open" and "partial" in str(arguments[0])) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

for step in itertools.count():
    shutil.copytree("out", f"killed/{step}/out")
    if os.fork() == 0:
        die_at(step)
        with replacing(pathlib.Path(f"killed/{step}/out"), overwrite=True) as staged:
            shutil.copytree("new", staged, dirs_exist_ok=True)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@pytest.mark.slow
@posix
def test_a_kill_at_any_step_leaves_the_old_folder_or_the_new(cli, earlier):
    cli(*REPLACE, "-o", "new")
    python(KILL_AT_EVERY_STEP).communicate()
    cli(*REPLACE)
    later, folders = contents("out"), list(Path("killed").glob("*/out"))
    states = [[earlier, later].index(contents(folder)) for folder in folders]
    assert min(states.count(0), states.count(1)) > 5
    for folder in folders:
        with replacing(folder, overwrite=True) as staged:
            shutil.copytree("new", staged, dirs_exist_ok=True)
        assert (contents(folder), list(folder.parent.iterdir())) == (later, [folder])


@posix
@pytest.mark.parametrize("room", [100, 600])
def test_a_full_disk_leaves_the_earlier_output(earlier, room):
    limit = f"sys.dont_write_bytecode = True\nresource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    run = python(f"{limit}\nlaunch()", *REPLACE)
    message = run.communicate()[1]
    assert (run.returncode, "Cannot write out (File too large)" in message, "Traceback" in message) == (2, True, False)
    assert (contents("out"), list(Path().glob(".*"))) == (earlier, [])


@pytest.mark.slow
@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_signal_while_writing_leaves_the_earlier_output(cli, earlier, name, status):
    program = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
is_writing = lambda event, args: event == "open" and "partial" in str(args[0]) and "split.json" in str(args[0])
sys.addaudithook(lambda *how: is_writing(*how) and os.kill(os.getpid(), signal.{name}))
launch()
"""
    run = python(program, *REPLACE)
    assert ("Traceback" in run.communicate()[1], run.returncode, contents("out")) == (False, status, earlier)
    assert (cli(*REPLACE).status, list(Path().glob(".*"))) == (0, [])
