"""The training loop: resumption, frozen layers, early stopping and the learning rate schedule."""

from random import Random

import polars as pl
import pytest
import torch
from helpers.conversations import make_labeled_frame

from readair.dialog.config import Settings
from readair.dialog.training import train
from readair.dialog.training.api import fit_model
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.modeling.loading import load_pretrained_encoder
from readair.dialog.training.trainer import compute_learning_rate_factor

FRAME = make_labeled_frame(30)


def fit_frame(frame, settings, *arguments):
    return fit_model(TrainingData.load(frame, None, settings, None), settings, *arguments)


def interrupt_run(settings, output_directory):
    """Train on FRAME until step 4, which is after the checkpoint of step 3."""

    def raise_at_step_four(completed_steps, total_steps):
        if completed_steps == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(FRAME, output_directory, settings, progress=raise_at_step_four)


@pytest.mark.slow
def test_trainer_interrupted_run_resumes_to_identical_weights(make_settings, tmp_path, caplog):
    caplog.set_level("INFO", "readair")
    settings = make_settings(tuning="gradual", max_steps=9)
    expected = fit_frame(FRAME, settings).model.classifier.state_dict()
    interrupt_run(settings, tmp_path / "model")
    assert not (tmp_path / "model").exists()
    resumed = fit_frame(FRAME, settings, tmp_path / "model").model.classifier.state_dict()
    assert "Resuming at step 3 of 9" in caplog.text
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)


@pytest.mark.slow
def test_trainer_other_data_keeps_checkpoint_and_restarts(make_settings, tmp_path, caplog):
    interrupt_run(make_settings(), tmp_path / "model")
    (checkpoint_path,) = (tmp_path / "model.unfinished").iterdir()
    train(FRAME[1:], tmp_path / "model", make_settings())
    assert "starts from step 0" in caplog.text
    assert list((tmp_path / "model.unfinished").iterdir()) == [checkpoint_path]


@pytest.mark.slow
@pytest.mark.parametrize(
    "corrupt_content",
    [
        pytest.param(lambda content: content[:-9], id="truncated"),
        pytest.param(lambda content: content[:-9000] + bytes(4000) + content[-5000:], id="zeroed-tensors"),
        pytest.param(lambda content: content.replace(b'{\\"step\\": 3', b'{\\"step\\": 5', 1), id="changed-state"),
    ],
)
def test_trainer_corrupt_checkpoint_is_renamed_and_run_restarts(make_settings, tmp_path, caplog, corrupt_content):
    interrupt_run(make_settings(), tmp_path / "model")
    (checkpoint_path,) = (tmp_path / "model.unfinished").iterdir()
    content = corrupt_content(checkpoint_path.read_bytes())
    checkpoint_path.write_bytes(content)
    restarted = fit_frame(FRAME, make_settings(), tmp_path / "model").model.classifier.state_dict()
    assert "the checkpoint is corrupt" in caplog.text
    assert checkpoint_path.with_suffix(".safetensors.corrupt").read_bytes() == content
    expected = fit_frame(FRAME, make_settings()).model.classifier.state_dict()
    torch.testing.assert_close(restarted, expected, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "expected_changes"),
    [
        pytest.param({}, [True, True], id="tuned"),
        pytest.param({"tuning": "frozen"}, [False, False], id="frozen"),
        pytest.param({"frozen_layers": 1}, [False, True], id="lower-layer-frozen"),
    ],
)
def test_trainer_frozen_layers_keep_their_weights(make_settings, overrides, expected_changes):
    initial = load_pretrained_encoder(make_settings()).encoder.state_dict()
    trained = fit_frame(FRAME, make_settings(**overrides)).model.classifier.encoder.state_dict()
    names = ["layers.0.mix.weight", "layers.1.mix.weight"]
    assert [not torch.equal(initial[name], trained[name]) for name in names] == expected_changes


@pytest.mark.slow
def test_train_random_labels_stops_early_with_warning(make_settings, tmp_path, caplog):
    frame = make_labeled_frame(400)
    frame = frame.with_columns(act=pl.Series(Random(0).choices("xy", k=frame.height)))
    result = train(frame, tmp_path / "model", make_settings(labels="act", max_steps=60, patience=2, select="loss"))
    assert "act: the model is no better than always predicting" in caplog.text
    assert result.curves["step"][-1] < 60


def test_learning_rate_factor_warms_up_and_decays():
    factors = [compute_learning_rate_factor(Settings(warmup=0.34), step, 6) for step in range(6)]
    assert factors == [0.5, 1, 1, 0.75, 0.5, 0.25]
