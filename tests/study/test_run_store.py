import json
import shutil
from pathlib import Path

import pytest
from helpers.toy_experiment import make_study

from readair import InputError
from readair.study import run
from readair.study.run_store import RunIdentity, RunStore

FORMAT_1_DIRECTORY = Path(__file__).with_name("stored") / "format-1"
FINGERPRINT = "47a0f12a2d127d19"
STORED_RUN = RunIdentity(FINGERPRINT, "toy", settings={}, data_checksum="1", seed=0)


@pytest.fixture
def store(tmp_path):
    return RunStore(shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "out/runs"))


@pytest.fixture
def run_path(store):
    return store.directory / f"{FINGERPRINT}-seed0.json"


def test_run_format_1_record_is_reused_unchanged(run_path, tmp_path):
    content = run_path.read_bytes()
    modified_time = run_path.stat().st_mtime_ns
    assert run(make_study(tmp_path, "seeds = 1"), tmp_path / "out").rows[0].runs == 1
    assert list(run_path.parent.iterdir()) == [run_path]
    assert (run_path.read_bytes(), run_path.stat().st_mtime_ns) == (content, modified_time)


def test_read_record_truncated_file_is_renamed(store, run_path, caplog):
    truncated_content = run_path.read_bytes()[:80]
    run_path.write_bytes(truncated_content)
    assert store.read_record(STORED_RUN) is None
    assert not run_path.exists()
    assert run_path.with_suffix(".damaged").read_bytes() == truncated_content
    assert "corrupt" in caplog.text


def test_read_record_file_of_another_seed_is_renamed(store, run_path):
    misnamed_path = run_path.rename(store.directory / f"{FINGERPRINT}-seed1.json")
    assert store.read_record(STORED_RUN._replace(seed=1)) is None
    assert misnamed_path.with_suffix(".damaged").exists()


def test_read_record_newer_format_raises_input_error(store, run_path):
    run_path.write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer release"):
        store.read_record(STORED_RUN)
    assert run_path.exists()


def test_write_record_successful_run_is_not_replaced(store):
    record = store.read_record(STORED_RUN)
    store.write_record(STORED_RUN, record.model_copy(update={"seconds": 99}))
    assert store.read_record(STORED_RUN) == record


@pytest.mark.parametrize(
    "changed_fields", [{"kind": "aqi"}, {"settings": {"level": 2}}, {"data_checksum": "2"}, {"scores": {}}], ids=str
)
def test_read_record_foreign_or_scoreless_record_is_renamed(store, run_path, changed_fields):
    run_path.write_text(json.dumps(json.loads(run_path.read_text()) | changed_fields))
    assert store.read_record(STORED_RUN) is None
    assert run_path.with_suffix(".damaged").exists()


def test_read_record_settings_without_json_equivalent_match_their_record(store):
    settings = {"sizes": (9, 9), "limit": float("inf"), "rate": 1e-5}
    identity = STORED_RUN._replace(fingerprint="other", settings=settings)
    store.write_record(identity, store.read_record(STORED_RUN).model_copy(update={"settings": settings}))
    assert store.read_record(identity) is not None


@pytest.mark.slow
def test_run_record_copied_from_another_variant_is_rerun(tmp_path):
    study = make_study(tmp_path, "seeds = 1\n[grid]\nlevel = [1, 2]")
    expected_scores = [row.scores for row in run(study, tmp_path / "out", jobs=1).rows]
    shutil.copy(*list((tmp_path / "out/runs").iterdir())[:2])
    assert [row.scores for row in run(study, tmp_path / "out", jobs=1).rows] == expected_scores
