"""The examples and the manual of release 1.0, taken from git, run with the present code.

Where today's manual or example is still the same, test_docs.py or test_examples.py runs it.
"""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from asyncquery import Program, assert_accepted, compare
from support import EXAMPLES, FIXTURES, ROOT, cli, need
from test_docs import BLOCK, run_page

RELEASE = "6da96e4"
PROBLEMS = "adaptive guess_number merge_sort nim several_tests subway"


@pytest.fixture(autouse=True)
def released_files(own_folders):
    need("git")
    parts = "README.md", "docs", "examples", "benchmarks", "tests/fixtures"
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", "--format=zip", RELEASE, *parts], capture_output=True
    )
    if archive.returncode:
        need(f"a clone whose history has release {RELEASE}")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall()


def is_still_in_the_manual(page):
    now = ROOT / page
    blocks = BLOCK.findall(page.read_text())
    return now.exists() and BLOCK.findall(now.read_text())[: len(blocks)] == blocks


@pytest.mark.slow
def test_its_manual():
    for page in [Path("README.md"), *Path("docs").glob("*.md")]:
        if not is_still_in_the_manual(page):
            run_page(page)


@pytest.mark.parametrize("name", PROBLEMS.split())
async def test_an_example_is_accepted_in_process_on_stdio_and_exported(name):
    path = Path("examples", f"{name}.py")
    await assert_accepted(path, cases=10)
    if (now := EXAMPLES / path.name).exists() and now.read_text() == path.read_text():
        return
    cli("export", path, "-o", "exported.py", status=0)
    summaries = await compare(path, [path, Program(path), "exported.py"], cases=2)
    assert {(each.accepted, each.queries) for each in summaries} == {(True, summaries[0].queries)}


@pytest.mark.slow
def test_its_embedding():
    output = subprocess.check_output([sys.executable, "examples/embedding.py", "trio"], text=True)
    assert output.count("got AC after 20 queries") == 3
    assert "300 of 300" in output


def test_the_files_that_it_stored_are_still_the_ones_that_the_tests_open():
    stored = {x.name: x.read_bytes() for x in Path("tests/fixtures").iterdir()}
    del stored["surface.txt"]
    assert stored == {name: (FIXTURES / name).read_bytes() for name in stored}
