"""The `dialog` commands."""

import io
import subprocess
import sys

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame
from helpers.paths import EXAMPLES_DIRECTORY, PROJECT_DIRECTORY

SUPPORT_PATH = EXAMPLES_DIRECTORY / "support.csv"
PARCEL_PATH = EXAMPLES_DIRECTORY / "parcel.txt"
# Tests that depend on particular tasks or predictions use this model, whose weights do not change.
FIXED_MODEL_DIRECTORY = PROJECT_DIRECTORY / "models" / "dailydialog"
TRANSCRIPT = b"Ann: Who is it?\nBo: Me.\n"


def run_python(script):
    """Run `script` in a new interpreter."""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_tag_redirected_output_is_csv_with_every_task(cli, tagger):
    frame = pl.read_csv(io.StringIO(cli("dialog", "tag", stdin=TRANSCRIPT).stdout))
    prediction_columns = [f"{prefix}_{task}" for task in tagger.tasks for prefix in ("pred", "prob")]
    assert frame.columns == ["conversation", "turn", "speaker", "text", *prediction_columns, "language"]


def test_tag_with_fixed_model_predicts_acts(cli):
    frame = pl.read_csv(io.StringIO(cli("dialog", "tag", "--model", FIXED_MODEL_DIRECTORY, stdin=TRANSCRIPT).stdout))
    assert frame.select("speaker", "pred_act").rows() == [("Ann", "question"), ("Bo", "inform")]


@pytest.mark.parametrize("flags", [[], ["--follow"]], ids=["table", "follow"])
def test_tag_on_terminal_prints_markup_and_escapes_as_text(terminal_cli, flags):
    stdin = TRANSCRIPT + b"Ann: [red]Who\x1b[2J?[/red]\n"
    output = terminal_cli("dialog", "tag", "--model", FIXED_MODEL_DIRECTORY, *flags, stdin=stdin)
    assert "[red]Who\ufffd[2J?[/red]" in output
    assert "question" in output


def test_tag_several_files_writes_one_table(cli, tmp_path):
    output_path = tmp_path / "out.parquet"
    assert cli("dialog", "tag", SUPPORT_PATH, PARCEL_PATH, "--probabilities", "-o", output_path).stdout == ""
    frame = pl.read_parquet(output_path)
    assert frame["file"].unique(maintain_order=True).to_list() == [str(SUPPORT_PATH), str(PARCEL_PATH)]
    assert frame.select(pl.sum_horizontal("^prob_act_.*$")).to_series().is_between(0.999, 1.001).all()


@pytest.mark.parametrize(
    ("arguments", "expected_phrase"),
    [([PARCEL_PATH], "only standard input"), (["--context", "full"], "--context past")],
    ids=["file", "context"],
)
def test_tag_follow_with_conflicting_option_exits_with_one_error(cli, arguments, expected_phrase):
    cli("dialog", "tag", "--follow", *arguments).assert_input_error(expected_phrase)


def test_tag_without_torch_or_sockets_succeeds(training_result):
    result = run_python(f"""
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
sys.modules.update(torch=None, transformers=None, onnx=None)
from readair.cli import main
main(["dialog", "tag", {str(PARCEL_PATH)!r}, "--model", {str(training_result.folder)!r}])
""")
    assert (result.returncode, result.stdout.count("\n")) == (0, 10)
    assert result.stderr == f"Read {PARCEL_PATH} as plain (in source order): 1 conversation, 9 turns, 2 speakers.\n"


@pytest.mark.parametrize(
    ("content", "output_name", "expected_phrase"),
    [
        pytest.param(None, "out.csv", "no such file", id="missing-input"),
        pytest.param(b"", "out.csv", "empty", id="empty-input"),
        pytest.param(bytes(range(256)) * 9, "out.csv", "binary", id="binary-input"),
        pytest.param(b"who,words\nAnn,Hi\n", "out.csv", "'who', 'words'", id="no-text-column"),
        pytest.param(b"text\nHi\n", "in.csv", "would replace the input", id="output-is-input"),
        pytest.param(b"text\nHi\n", "out.doc", ".xlsx", id="unknown-extension"),
        pytest.param(b"text\n" + b"long " * 7000, "out.xlsx", "32,767", id="cell-too-long-for-excel"),
    ],
)
def test_tag_invalid_input_exits_without_changing_files(cli, tmp_path, content, output_name, expected_phrase):
    expected_contents = []
    if content is not None:
        (tmp_path / "in.csv").write_bytes(content)
        expected_contents.append(content)
    result = cli("dialog", "tag", tmp_path / "in.csv", "-o", tmp_path / output_name)
    result.assert_input_error(tmp_path, expected_phrase)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == expected_contents


@pytest.mark.slow
def test_train_without_extra_prints_install_command(tmp_path):
    result = run_python(f"""
import sys
sys.modules["torch"] = None
from readair.cli import main
main(["dialog", "train", {str(SUPPORT_PATH)!r}, "-o", {str(tmp_path / "model")!r}])
""")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert 'pip install ".[train]"' in result.stderr


@pytest.mark.slow
def test_train_saves_a_model_that_evaluate_loads(cli, tiny_encoder, tmp_path):
    data_path = tmp_path / "data.csv"
    make_labeled_frame(30).write_csv(data_path)
    result = cli("dialog", "train", data_path, "-o", tmp_path / "model", "--encoder", tiny_encoder, "--epochs", 1)
    assert result.exit_code == 0
    assert "Majority" in result.stdout
    assert cli("dialog", "evaluate", data_path, "--model", tmp_path / "model", "--json").json["conversations"] == 30


def test_evaluate_prints_every_score(cli):
    output = cli("dialog", "evaluate", SUPPORT_PATH, "--model", FIXED_MODEL_DIRECTORY).stdout
    for phrase in ("six-way accuracy", "micro-F1", "macro-F1", "weighted F1", "ALLACC", "Majority", "predicted"):
        assert phrase in output


def test_stats_with_plot_prints_counts_and_writes_png(cli, tmp_path):
    turn_count = pl.read_csv(SUPPORT_PATH).height
    assert f"{turn_count} turns" in cli("dialog", "stats", SUPPORT_PATH, "--plot", tmp_path / "stats.png").stdout
    assert (tmp_path / "stats.png").read_bytes().startswith(b"\x89PNG")
