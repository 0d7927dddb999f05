"""Saved models of every format load, and corrupt ones give a clear error."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame
from polars.testing import assert_frame_equal

from readair import InputError
from readair.dialog import Tagger
from readair.dialog.model_io import BUILTIN_DIRECTORY, FORMAT_VERSION, SavedModel, resolve_model_directory

STORED_DIRECTORY = Path(__file__).parent / "stored"
FORMAT_VERSIONS = range(1, FORMAT_VERSION + 1)


def truncate_file(path):
    """Remove the last bytes of a file."""
    path.write_bytes(path.read_bytes()[:-9])


@pytest.fixture
def model_directory(tmp_path):
    """Provide a writable copy of a model of the current format."""
    return shutil.copytree(STORED_DIRECTORY / f"format-{FORMAT_VERSION}", tmp_path / "model")


@pytest.mark.parametrize("version", FORMAT_VERSIONS, ids="format-{}".format)
def test_tagger_stored_format_reproduces_stored_predictions(version):
    expected = pl.read_csv(STORED_DIRECTORY / f"format-{version}.csv")
    actual = Tagger(STORED_DIRECTORY / f"format-{version}").tag_table(expected)
    assert_frame_equal(actual.drop("language"), expected, abs_tol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("version", FORMAT_VERSIONS, ids="format-{}".format)
def test_train_stored_format_as_encoder_keeps_accuracy(version, make_settings, tmp_path):
    from readair.dialog.training import train

    settings = make_settings(encoder=str(STORED_DIRECTORY / f"format-{version}"), learning_rate=1e-5)
    assert train(make_labeled_frame(40), tmp_path / "model", settings).validation["allacc"] > 0.8


@pytest.mark.parametrize("name", ["model.json", "model.onnx", "context.onnx", "tokenizer.json"])
@pytest.mark.parametrize("corrupt_file", [Path.unlink, truncate_file], ids=["missing", "truncated"])
def test_tagger_corrupt_model_error_names_file(model_directory, name, corrupt_file):
    corrupt_file(model_directory / name)
    with pytest.raises(InputError, match=name):
        Tagger(model_directory)


def test_tagger_manifest_with_fewer_labels_than_graph_raises_input_error(model_directory):
    manifest = SavedModel.load(model_directory).manifest
    (model_directory / "model.json").write_bytes(manifest.model_copy(update={"tasks": manifest.tasks[:1]}).to_bytes())
    with pytest.raises(InputError, match="8 outputs, but the manifest has 3 labels"):
        Tagger(model_directory)


def test_load_newer_format_requests_upgrade(model_directory):
    (model_directory / "model.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="newer release"):
        SavedModel.load(model_directory)


@pytest.mark.parametrize("model", [None, "builtin", Path("builtin")], ids=["none", "string", "path"])
def test_resolve_model_directory_builtin_name_selects_builtin_model(model):
    assert resolve_model_directory(model) == BUILTIN_DIRECTORY


def test_resolve_model_directory_user_model_named_builtin_is_selected_by_path(model_directory, monkeypatch):
    monkeypatch.chdir(model_directory.parent)
    directory = model_directory.rename("builtin")
    assert resolve_model_directory(directory) == resolve_model_directory("./builtin") == directory
    assert resolve_model_directory("builtin") == BUILTIN_DIRECTORY


def test_builtin_model_contains_only_inference_files_under_30_megabytes():
    files = list(BUILTIN_DIRECTORY.iterdir())
    graph_names = SavedModel.load("builtin").read_graphs().keys()
    assert {file.name for file in files} == {"README.md", "model.json", "tokenizer.json", *graph_names}
    assert sum(file.stat().st_size for file in files) < 30e6
