"""The manual's examples run, its figures are true, its links lead somewhere, and its generated pages are current."""

import inspect
import json
import pydoc
import re
import runpy
import shlex
import shutil
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.docs_inputs import write_inputs

import geomoat
from geomoat.workflows import demo

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
PUBLIC_DATASETS = ROOT / "docs/explanation/public-datasets.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(
    r"""^\#
      | python3\ -m\ venv | pip\ install    # installation: .ci/run and .ci/check-install do it
      | ^dask\ | --scheduler\ tcp://        # a cluster that is started by hand
      | benchmarks/
      | \ hit-uav\                          # comparing its pixels takes most of a minute
    """,
    re.VERBOSE,
)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def commands(block):
    return [line for line in block.replace("\\\n", "").splitlines() if line and not NOT_RUN.search(line)]


def missing_libraries(block):
    return {name for name in re.findall(r"^(?:from|import) (\w+)", block, re.MULTILINE) if not find_spec(name)}


def has_examples(page):
    return any(language == "python" or (language == "sh" and commands(block)) for language, block in blocks(page))


def run_as_shown(cli, line, *more):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "geomoat", line
    status = re.search(r"# exits (\d)", line)
    run = cli(*arguments, *more)
    assert run.status == (int(status[1]) if status else 0), f"{line}\n{run.err}{run.out}"
    return run


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


@pytest.fixture
def _small_city(monkeypatch):
    monkeypatch.setattr(demo, "generate_city", partial(demo.generate_city, 1500))


@pytest.mark.usefixtures("short_searches", "_small_city")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(each, marks=[pytest.mark.slow] if each in MANUAL else [])
        for each in PAGES
        if has_examples(each) and each != PUBLIC_DATASETS
    ],
    ids=name_of,
)
def test_examples_run_in_the_order_of_their_page(page, inputs, cli, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    names, missing = {}, set()
    for language, block in blocks(page):
        if language == "yaml":
            (tmp_path / "config.yaml").write_text(block, encoding="utf-8")
        elif language == "python" and (absent := missing_libraries(block)):
            missing |= absent
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in commands(block) if language == "sh" else ():
            run_as_shown(cli, line)
    if missing:
        pytest.skip(f"the other blocks ran, but not those that import {', '.join(sorted(missing))}")


def test_the_audits_of_public_datasets_find_what_their_page_says(data, cli, tmp_path):
    for dataset in data.iterdir():
        (tmp_path / dataset.name).symlink_to(dataset)
    audits = re.findall(r"```sh\n(.*?)```\n\n\*\*(.*?)\*\*", PUBLIC_DATASETS.read_text(encoding="utf-8"), re.DOTALL)
    assert len(audits) == len(blocks(PUBLIC_DATASETS))
    for block, finding in audits:
        for line in commands(block):
            figures = json.loads(run_as_shown(cli, line, "--json", "--no-report").out)
            found = {f"{count} of {figures['sizes'][split]}" for split, count in figures["leaking"].items()}
            assert set(re.findall(r"\d+ of \d+", finding)) == found


@each_page
def test_every_block_names_a_known_language(page):
    assert {language for language, _ in blocks(page)} <= {"sh", "python", "yaml", "text"}


@each_page
def test_links_lead_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def test_pages_that_the_code_names_exist():
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("benchmarks/**/*.py")]
    named = {page for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))}
    assert named <= set(map(name_of, MANUAL))


@each_page
def test_every_flag_that_is_named_exists(page):
    named = set(re.findall(r"`(--[a-z-]+)", prose(page)))
    known = re.findall(r"--[a-z-]+", (ROOT / "docs/flags.md").read_text(encoding="utf-8"))
    assert named <= set(known)


def test_the_readme_lists_every_page():
    assert [name for name in map(name_of, MANUAL) if f"({name})" not in prose(ROOT / "README.md")] == []


def test_the_generated_pages_and_the_type_stub_are_current():
    for path, contents in runpy.run_path(str(ROOT / "docs/write_reference.py"))["FILES"].items():
        assert path.read_text(encoding="utf-8") == contents(), "run python docs/write_reference.py"


@pytest.mark.parametrize(
    "name", [name for name in geomoat.__all__ if name.islower() and name[0] != "_"] + ["SpatialKFold"]
)
def test_the_api_page_and_help_show_every_keyword(name):
    function = getattr(geomoat, name)
    section = prose(ROOT / "docs/api.md").split(f"\n## {name}\n")[1].split("\n## ")[0]
    shown = pydoc.render_doc(function)
    for keyword in inspect.signature(function).parameters:
        assert re.search(rf"`\*?{keyword}`", section), keyword
        assert re.search(rf"\b{keyword} : ", shown), keyword
