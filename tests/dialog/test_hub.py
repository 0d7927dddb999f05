"""Models named `hf://OWNER/NAME`, served by a mock of the hub on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from readair import InputError
from readair.dialog import Tagger
from readair.dialog.hub import HubReference
from readair.dialog.model_io import SavedModel

MODEL_DIRECTORY = Path(__file__).parent / "stored" / "format-2"
COMMIT = "a" * 40
TURNS = ["Where is my parcel?"]


class MockHubHandler(BaseHTTPRequestHandler):
    """Serves `server.files` as the repository `acme/tagger`, and records each request."""

    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        repository, _, file_path = self.path.removeprefix("/").partition("/resolve/")
        revision, _, name = file_path.partition("/")
        content = self.server.files.get(name)
        if repository == "acme/gated":
            return self.send_headers(403, {"X-Error-Code": "GatedRepo"})
        if repository != "acme/tagger":
            return self.send_headers(404, {"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", "v1", COMMIT):
            return self.send_headers(404, {"X-Error-Code": "RevisionNotFound"})
        if content is None:
            return self.send_headers(404, {"X-Error-Code": "EntryNotFound"})
        return self.send_headers(200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}, content)

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def send_headers(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        """Keep the requests out of standard error."""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Provide a running mock hub, which huggingface_hub uses with an empty cache and no token."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.files = {path.name: path.read_bytes() for path in MODEL_DIRECTORY.iterdir()}
        server.files["pytorch_model.bin"] = b"not for tagging"
        server.requests = []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": 10,
            "HF_HUB_DISABLE_TELEMETRY": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def list_requested_files(hub):
    return {path.rpartition("/")[2] for path, _ in hub.requests}


@pytest.mark.parametrize("model", ["hf://acme/tagger", "hf://acme/tagger@v1", f"hf://acme/tagger@{COMMIT}"])
def test_tagger_hub_model_equals_local_model(hub, keyword_tagger, model):
    tagger = Tagger(model)
    assert tagger.tag(TURNS) == keyword_tagger.tag(TURNS)
    assert tagger.name == f"the model {model}"


def test_tagger_hub_model_downloads_only_inference_files_of_one_commit(hub):
    Tagger("hf://acme/tagger")
    assert {path for path, _ in hub.requests} == {
        "/acme/tagger/resolve/main/model.json",
        *(f"/acme/tagger/resolve/{COMMIT}/{name}" for name in ("tokenizer.json", "model.onnx", "context.onnx")),
    }


def test_tagger_hub_model_sends_no_telemetry_and_restores_setting(hub):
    Tagger("hf://acme/tagger")
    for _, user_agent in hub.requests:
        assert {part.strip().partition("/")[0] for part in user_agent.split(";")} == {"unknown", "hf_hub", "python"}
    assert constants.HF_HUB_DISABLE_TELEMETRY is False


def test_saved_model_for_training_downloads_float_weights(hub):
    assert SavedModel.load("hf://acme/tagger", for_training=True).read_file("weights.safetensors")
    assert "pytorch_model.bin" not in list_requested_files(hub)


def test_tagger_cached_hub_model_loads_offline(hub, monkeypatch):
    Tagger("hf://acme/tagger")
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Tagger("hf://acme/tagger").tag(TURNS)[0].labels
    assert hub.requests == []


def test_tagger_uncached_hub_model_offline_raises_input_error(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="hf://acme/tagger: the hub is unreachable"):
        Tagger("hf://acme/tagger")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        pytest.param("hf://acme/missing", "no such repository", id="repository"),
        pytest.param("hf://acme/gated", "gated", id="gated"),
        pytest.param("hf://acme/tagger@v2", "no revision 'v2'", id="revision"),
    ],
)
def test_tagger_unavailable_hub_model_raises_input_error(hub, model, message):
    with pytest.raises(InputError, match=f"{model}: .*{message}"):
        Tagger(model)


@pytest.mark.parametrize("name", ["model.json", "model.onnx"])
def test_tagger_hub_model_without_file_raises_input_error(hub, name):
    del hub.files[name]
    with pytest.raises(InputError, match=f"not a readair model: {name} is missing"):
        Tagger("hf://acme/tagger")


def test_tagger_hub_model_with_wrong_checksum_raises_input_error(hub):
    hub.files["model.onnx"] += b"\0"
    with pytest.raises(InputError, match="checksum"):
        Tagger("hf://acme/tagger")


@pytest.mark.parametrize("model", ["hf://", "hf://tagger", "hf://a/b/c", "hf://a/b@", "hf://a/..", "hf://a/b@../c"])
def test_hub_reference_malformed_name_raises_input_error(model):
    with pytest.raises(InputError, match="must be hf://OWNER/NAME"):
        HubReference.parse(model)


def test_hub_reference_revision_with_slashes_is_parsed():
    assert HubReference.parse(Path("hf://acme/tagger@refs/pr/1")) == HubReference("acme/tagger", "refs/pr/1")


def test_tag_command_hub_model_equals_local_model(hub, cli):
    expected = cli("dialog", "tag", "--model", MODEL_DIRECTORY, stdin=b"Where is it?")
    assert cli("dialog", "tag", "--model", "hf://acme/tagger@v1", stdin=b"Where is it?").stdout == expected.stdout


def test_tagger_local_name_like_repository_sends_no_request(hub):
    with pytest.raises(InputError, match="no such directory"):
        Tagger("acme/tagger")
    assert hub.requests == []
