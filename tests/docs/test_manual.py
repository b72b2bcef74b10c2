"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import runpy
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.docs_inputs import write_inputs

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(
    r"""python3\ -m\ venv | pip\ install    # installation: .ci/run and .ci/check-wheel do it
      | ^dask\ | --scheduler\ tcp://        # a cluster that is started by hand
      | benchmarks/""",
    re.VERBOSE,
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)], ids=lambda page: page.name)
def test_examples_run_in_the_order_of_their_page(page, inputs, cli, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    for language, block in blocks(page):
        if language == "yaml":
            (tmp_path / "config.yaml").write_text(block, encoding="utf-8")
    names, missing = {}, set()
    for language, block in blocks(page):
        if language == "python" and (absent := missing_libraries(block)):
            missing |= absent
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in commands(block) if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "geomoat", line
            status = re.search(r"# exits (\d)", line)
            run = cli(*arguments)
            assert run.status == (int(status[1]) if status else 0), f"{line}\n{run.err}{run.out}"
    if missing:
        pytest.skip(f"the other blocks ran, but not those that import {', '.join(sorted(missing))}")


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


@each_page
def test_every_flag_that_is_named_exists(page):
    named = set(re.findall(r"`(--[a-z-]+)", prose(page)))
    known = re.findall(r"--[a-z-]+", (ROOT / "docs/flags.md").read_text(encoding="utf-8"))
    assert named <= set(known)


def test_the_readme_lists_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in prose(ROOT / "README.md")
    ] == []


def test_the_page_of_flags_and_the_type_stub_are_current():
    for path, contents in runpy.run_path(str(ROOT / "docs/write_reference.py"))["FILES"].items():
        assert path.read_text(encoding="utf-8") == contents(), "run python docs/write_reference.py"
