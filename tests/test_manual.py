"""The commands, code blocks and links of the README and the manual work as they are written."""

import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
import typer.main
from helpers.air_quality import make_daily_readings, make_hourly_readings
from helpers.conversations import make_labeled_frame
from helpers.paths import EXAMPLES_DIRECTORY, PROJECT_DIRECTORY

from readair.cli import app

PAGE_PATHS = [*sorted(PROJECT_DIRECTORY.glob("README*.md")), *sorted(PROJECT_DIRECTORY.glob("docs/*.md"))]
# These commands need a download, a cluster or a port, so they are parsed but not run.
PARSE_ONLY_PATTERN = re.compile(r"chengdu|dailydialog|--scheduler|readair (serve|data get)")
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!http)(?P<target>[^)#]*)#?(?P<anchor>[^)]*)\)")


def find_code_blocks(page_path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page_path.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def parametrize_pages(language=None):
    """Parametrize `page_path` over the pages that have a code block in `language`, or over all pages."""
    paths = [path for path in PAGE_PATHS if language is None or find_code_blocks(path, language)]
    return pytest.mark.parametrize("page_path", paths, ids=lambda path: path.name)


def list_heading_anchors(page_path):
    """List the anchors that GitHub generates for a page's headings."""
    headings = re.findall(r"^#+ (.*)", page_path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def parse_command(arguments):
    """Parse a `readair` command without running it, raising a usage error if it is invalid."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        subcommand_name, *arguments = arguments
        command = command.commands[subcommand_name]
    command.make_context(command.name, arguments)


@pytest.fixture
def docs_workspace(tmp_path, monkeypatch, tiny_encoder):
    """Change to a directory with the repository's examples, and each file that the manual expects users to supply."""
    for directory_name in ("examples", "studies", "recipes"):
        (tmp_path / directory_name).symlink_to(PROJECT_DIRECTORY / directory_name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("readair.dialog.training.model_selection.list_encoder_candidates", lambda *_: [tiny_encoder])
    (tmp_path / "unlabelled").mkdir()
    shutil.copy(EXAMPLES_DIRECTORY / "parcel.txt", "unlabelled")
    labeled_frame = make_labeled_frame(12).rename({"emotion": "intent", "act": "escalation"})
    labeled_frame.write_csv("labelled.csv")
    labeled_frame.select("text").write_csv("new.csv")
    corrections = pl.Series(["yes", "no"]).sample(labeled_frame.height, seed=0, with_replacement=True)
    labeled_frame.select("text", pred_escalate=corrections).write_excel("tagged.xlsx")
    make_hourly_readings(3).write_csv("hours.csv")
    make_daily_readings(100).drop("wind speed").write_csv("air.csv")
    make_daily_readings(103).select("date", "wind speed").write_csv("weather.csv")


@pytest.mark.slow
@pytest.mark.usefixtures("docs_workspace")
@parametrize_pages("sh")
def test_manual_shell_commands_succeed(page_path, cli):
    for line in "".join(find_code_blocks(page_path, "sh")).replace("$TLS", "").splitlines():
        words = shlex.split(line, comments=True)
        if "readair" not in words:
            continue
        arguments = words[words.index("readair") + 1 :]
        if PARSE_ONLY_PATTERN.search(line):
            parse_command(arguments)
        else:
            piped_text = words[1] if words[0] == "echo" else ""
            result = cli(*arguments, stdin=piped_text.encode())
            assert result.exit_code == 0, (line, result.stderr)


@pytest.mark.slow
@pytest.mark.usefixtures("docs_workspace")
@parametrize_pages("python")
def test_manual_python_blocks_raise_no_error(page_path):
    for block in find_code_blocks(page_path, "python"):
        if "asyncio.run" in block:
            # Playwright's session fixture leaves an event loop running in the main thread.
            with ThreadPoolExecutor(1) as executor:
                executor.submit(exec, block, {}).result()
        else:
            exec(block, {})


@parametrize_pages()
def test_manual_relative_links_resolve(page_path):
    for link in RELATIVE_LINK_PATTERN.finditer(page_path.read_text("utf-8")):
        target_path = page_path.parent / (link["target"] or page_path.name)
        assert target_path.exists(), link["target"]
        if link["anchor"]:
            assert link["anchor"] in list_heading_anchors(target_path)
