"""Options: how they are refused, recorded, and named in messages."""

import ast
import inspect
import re
from pathlib import Path

import pyarrow as pa
import pytest

import geomoat
from geomoat.model.options import Request, as_words
from geomoat.workflows.commands import COMMANDS

SOURCE = Path(geomoat.__file__).parent
OPTIONS = {name for command in COMMANDS.values() for name in command.options}


def messages():
    """Every string and call of the source, but for docstrings and what only the command line shows."""
    for file in SOURCE.rglob("*.py"):
        if file.parent.name != "cli" and file.name not in ("demo.py", "commands.py"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            yield from (node for node in nodes if isinstance(node, ast.Constant | ast.Call) and node not in docstrings)


def test_no_message_spells_a_flag_outside_a_whole_command():
    texts = [str(node.value) for node in messages() if isinstance(node, ast.Constant)]
    assert [text for text in texts if re.search(r"(^|\s)(--[a-z]|-o\b)", re.sub("geomoat .*", "", text))] == []


def test_every_option_that_a_message_names_exists():
    calls = [node for node in messages() if isinstance(node, ast.Call) and ast.unparse(node.func) == "option"]
    named = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert len(named) > 30 and named <= OPTIONS


def test_python_names_keywords_and_the_command_names_flags(cli):
    Path("items.csv").write_text("id\na\nb\n")
    with pytest.raises(geomoat.InputError, match=r"buffer='5m' needs locations.*tile_id="):
        geomoat.split(pa.table({"id": ["a", "b"]}), buffer="5m")
    assert re.search("--buffer 5m needs locations.*--tile-id", cli("split", "items.csv", "--buffer", "5m").err)


def test_a_function_shows_and_documents_each_option_of_its_command():
    keywords = list(inspect.signature(geomoat.split).parameters)[1:]
    assert keywords == list(COMMANDS["split"].options)
    assert all(f"\n{name} : " in geomoat.split.__doc__ for name in keywords)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 3, "ratios": "train=80,fold_1=20"}, "fold_1 is the name of a fold"),
        ({"ratios": "train=80,vanished_ids=20"}, "cannot name a split"),
        ({"target_area": pa.table({"lon": [10.0], "lat": [50.0]})}, "target_area= needs locations"),
    ],
)
def test_a_request_that_contradicts_itself_is_refused_with_its_cause(options, cause):
    with pytest.raises(geomoat.InputError, match=cause):
        geomoat.split(pa.table({"id": list("abcdefghij")}), **options)


def test_options_are_recorded_and_printed_so_that_they_mean_the_same_again():
    given = {"group_pattern": re.compile("(site.)", re.IGNORECASE), "sample": {"a": "a.tif", "b": "b.tif"}}
    recorded = Request.parse(COMMANDS["split"], given).record()
    words = as_words({name: recorded[name] for name in given})
    assert " ".join(words) == "--group-pattern (?i)(site.) --sample a=a.tif --sample b=b.tif"
