"""`Settings`, and its loading from settings files and study files."""

import re

import pytest
from helpers.paths import PROJECT_DIRECTORY

from readair import InputError
from readair.dialog.config import Settings, load_settings

STUDY_TOML = """
kind = "dialog"
seeds = 3
[base]
epochs = 2
loss_weights = { emotion = 1, act = 1 }
[variants.plain]
[variants.weighted]
seeds = 1
loss_weights = { act = 5 }
"""


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        pytest.param('poolling = "cls"', "unknown setting 'poolling'. Did you mean 'pooling'", id="unknown-key"),
        pytest.param("head_dropout = 1.5", "head_dropout is 1.5", id="out-of-range"),
        pytest.param('recurrent = "gru"\nbidirectional = true', "cannot be past", id="contradiction"),
        pytest.param('select = "luck"', "select is 'luck'", id="unknown-metric"),
        pytest.param("folds = 1", "folds must be 0 or at least 2", id="one-fold"),
        pytest.param("folds = 3\npatience = 2", "patience needs a validation split", id="folds-with-patience"),
        pytest.param('label_names.act = ["a", " "]', "label_names.act.1 is ' '", id="empty-label-name"),
        pytest.param("epochs 3", "invalid TOML.*line 1", id="syntax"),
    ],
)
def test_load_settings_invalid_file_names_file_and_setting(write_file, toml, message):
    with pytest.raises(InputError, match=f"run.toml: .*{message}"):
        load_settings(write_file(toml, "run.toml"))


@pytest.mark.parametrize("variant", ["weighted", "2", 2])
def test_load_settings_variant_merges_base_variant_and_overrides(write_file, variant):
    settings = load_settings(write_file(STUDY_TOML, "study.toml"), variant=variant, seed=7)
    assert settings.model_dump(exclude_unset=True) == {"epochs": 2, "loss_weights": {"emotion": 1, "act": 5}, "seed": 7}


@pytest.mark.parametrize(
    ("toml", "variant", "message"),
    [
        pytest.param(STUDY_TOML, None, "needs a variant.*'plain', 'weighted'", id="no-variant"),
        pytest.param(STUDY_TOML, "wide", "no variant 'wide'", id="unknown-name"),
        pytest.param(STUDY_TOML, 0, "no variant 0", id="index-zero"),
        pytest.param(STUDY_TOML + "[grid]\nclip = [1, 2]", 1, "no variant 1", id="index-with-grid"),
        pytest.param(STUDY_TOML.replace("dialog", "aqi"), "plain", "kind is 'aqi'", id="other-kind"),
        pytest.param("epochs = 2", "plain", "needs a study file", id="settings-file"),
    ],
)
def test_load_settings_mismatched_variant_raises(write_file, toml, variant, message):
    with pytest.raises(InputError, match=message):
        load_settings(write_file(toml, "study.toml"), variant=variant)


def test_settings_docstring_documents_every_field():
    assert re.findall(r"^    (\w+): ", Settings.__doc__, re.MULTILINE) == list(Settings.model_fields)


def test_training_manual_lists_every_setting():
    manual = (PROJECT_DIRECTORY / "docs/training.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
