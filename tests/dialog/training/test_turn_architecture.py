"""The `turn` architecture: torch, the graphs, the runtime and transformers agree."""

from random import Random

import numpy as np
import pytest
import torch
import transformers
from helpers.conversations import VOCABULARY, make_labeled_frame

from readair import InputError
from readair.dialog.runtime import turn_runtime
from readair.dialog.runtime.factory import create_runtime
from readair.dialog.runtime.turn_encoder import TurnEncoder, batch_segments
from readair.dialog.training import distil, train
from readair.dialog.training.export.exporter import build_graphs, serialize_graphs
from readair.dialog.training.export.quantization import extract_weights, quantize_graph, store_matrices_as_float16
from readair.dialog.types import Turn


def make_conversations(count, seed=0):
    """Return random conversations with empty, repeated and multi-segment turns."""
    rng = Random(seed)
    return [
        [
            Turn(
                rng.choice(["A", "B", "C", None]), " ".join(rng.choices(VOCABULARY, k=rng.choice([0, 1, 1, 3, 7, 40])))
            )
            for _ in range(rng.choice([0, 1, 2, 5, 30]))
        ]
        for _ in range(count)
    ]


@pytest.fixture(scope="module", params=[("mean", False), ("cls", True)], ids=["mean-forward", "cls-bidirectional"])
def model_parts(request, make_model, make_encoder):
    """Return an untrained model with an active context layer, its settings and its runtime."""
    encoder = make_encoder(initializer_range=0.2)
    pooling, bidirectional = request.param
    model, settings = make_model(
        encoder=encoder,
        architecture="turn",
        pooling=pooling,
        bidirectional=bidirectional,
        window_tokens=48,
        recurrent_width=8,
    )
    torch.nn.init.normal_(model.classifier.context.projection.weight)
    if bidirectional:
        torch.nn.init.normal_(model.classifier.context.backward_projection.weight)
    graphs = serialize_graphs(build_graphs(model.classifier, settings))
    return model, settings, create_runtime(graphs, model.batch_builder.window_builder)


@pytest.mark.parametrize("context", ["full", "past", "none"])
def test_runtime_any_context_matches_torch(model_parts, context):
    model, _, runtime = model_parts
    conversations = make_conversations(25)
    windows = model.batch_builder.build_inference_windows(conversations, context)
    expected = model.predict_window_logits(windows, context, sum(map(len, conversations)))
    np.testing.assert_allclose(runtime.predict_logits(conversations, context), expected, atol=1e-4)


def test_store_matrices_as_float16_context_graph_keeps_its_logits_and_weights(model_parts):
    model, settings, runtime = model_parts
    graphs = build_graphs(model.classifier, settings)
    expected_weights = extract_weights(graphs["context.onnx"])
    store_matrices_as_float16(graphs["context.onnx"])
    for name, weight in extract_weights(graphs["context.onnx"]).items():
        np.testing.assert_allclose(weight, expected_weights[name], rtol=1e-3, atol=1e-6)
    conversations = make_conversations(8)
    compact_runtime = create_runtime(serialize_graphs(graphs), model.batch_builder.window_builder)
    expected = runtime.predict_logits(conversations, "full")
    np.testing.assert_allclose(compact_runtime.predict_logits(conversations, "full"), expected, atol=1e-2)


def test_turn_encoder_short_text_matches_transformers(model_parts):
    model, settings, _ = model_parts
    texts = ["the parcel came late", "awful", "lovely ticket ?"]
    graph = serialize_graphs(build_graphs(model.classifier, settings))["model.onnx"]
    vectors = TurnEncoder(graph, model.tokenizer, 16).encode_texts(texts).vectors
    reference = transformers.AutoModel.from_pretrained(settings.encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.encoder)
    for text, vector in zip(texts, vectors, strict=True):
        hidden = reference(torch.tensor([tokenizer.encode(text)])).last_hidden_state[0].detach()
        np.testing.assert_allclose(vector, hidden[0] if settings.pooling == "cls" else hidden.mean(dim=0), atol=1e-4)


@pytest.mark.parametrize("is_quantized", [False, True], ids=["fp32", "int8"])
def test_turn_encoder_mixed_lengths_equal_each_text_alone(model_parts, is_quantized):
    model, settings, _ = model_parts
    rng = Random(0)
    texts = [" ".join(rng.choices(VOCABULARY, k=word_count)) for word_count in list(range(1, 30)) * 2]
    graph = build_graphs(model.classifier, settings)["model.onnx"]
    if is_quantized:
        samples = [batch for _, batch in batch_segments(list(model.tokenizer.encode(texts)))]
        quantize_graph(graph, samples, use_smoothquant=False)
    encoder = TurnEncoder(graph.SerializeToString(), model.tokenizer, 32)
    expected = np.concatenate([encoder.encode_texts([text]).vectors for text in texts])
    np.testing.assert_array_equal(encoder.encode_texts(texts).vectors, expected)


def test_batch_segments_lengths_in_one_multiple_share_a_batch():
    batches = list(batch_segments([[7] * length for length in (3, 9, 8, 16)], padding_multiple=8))
    assert [(indices, batch.ids.shape, batch.lengths.tolist()) for indices, batch in batches] == [
        ([0, 2], (2, 8), [3, 8]),
        ([1, 3], (2, 16), [9, 16]),
    ]


def test_runtime_conversation_across_blocks_keeps_its_state(model_parts, monkeypatch):
    runtime = model_parts[2]
    conversations = make_conversations(12)
    expected = runtime.predict_logits(conversations, "past")
    monkeypatch.setattr(turn_runtime, "_BLOCK_TURN_COUNT", 7)
    monkeypatch.setattr(turn_runtime, "_SPAN_TURN_COUNT", 4)
    np.testing.assert_allclose(runtime.predict_logits(conversations, "past"), expected, atol=1e-5)


def test_runtime_full_context_is_independent_of_other_conversations(model_parts, monkeypatch):
    runtime = model_parts[2]
    conversations = make_conversations(12)
    monkeypatch.setattr(turn_runtime, "_BLOCK_TURN_COUNT", 7)
    monkeypatch.setattr(turn_runtime, "_SPAN_TURN_COUNT", 4)
    expected = np.concatenate([runtime.predict_logits([conversation], "full") for conversation in conversations])
    np.testing.assert_allclose(runtime.predict_logits(conversations, "full"), expected, atol=1e-5)


@pytest.mark.parametrize("context", ["full", "past"])
def test_runtime_different_later_turn_matters_only_to_the_backward_gru(model_parts, context):
    _, settings, runtime = model_parts
    logits = runtime.predict_logits([[Turn("A", "indeed"), Turn("B", text)] for text in ("awful", "lovely")], context)
    assert np.allclose(logits[0], logits[2], atol=1e-5) != (settings.bidirectional and context == "full")


@pytest.mark.parametrize("context", ["past", "none"])
def test_stream_turn_by_turn_matches_batch(model_parts, context):
    runtime = model_parts[2]
    conversation = max(make_conversations(12), key=len)
    stream = runtime.create_stream(context)
    logits = np.concatenate([stream.predict_logits(turn) for turn in conversation])
    np.testing.assert_allclose(logits, runtime.predict_logits([conversation], context), atol=1e-5)


@pytest.mark.parametrize(("context", "is_equal"), [("past", False), ("none", True)])
def test_runtime_different_earlier_turn_matters_only_with_context(model_parts, context, is_equal):
    conversations = [[Turn("A", text), Turn("B", "indeed")] for text in ("awful", "lovely")]
    logits = model_parts[2].predict_logits(conversations, context)
    assert np.allclose(logits[1], logits[3], atol=1e-5) == is_equal


@pytest.fixture(scope="module")
def turn_result(make_settings, tmp_path_factory):
    settings = make_settings(
        architecture="turn", recurrent_width=8, max_steps=250, validate_every=125, batch_tokens=512
    )
    return train(make_labeled_frame(200), tmp_path_factory.mktemp("turn") / "model", settings)


@pytest.mark.slow
def test_train_turn_architecture_learns_the_labels(turn_result):
    assert turn_result.validation["allacc"] > 0.95
    assert turn_result.tagger().model.manifest.architecture == "turn"


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "expected"), [({}, "turn"), ({"recurrent": "lstm"}, "window")])
def test_train_from_turn_model_resolves_architecture(turn_result, make_settings, tmp_path, changes, expected):
    result = train(
        make_labeled_frame(30), tmp_path / "model", make_settings(encoder=str(turn_result.folder), **changes)
    )
    assert result.tagger().model.manifest.architecture == expected


@pytest.mark.slow
def test_distil_turn_teacher_gives_turn_student(turn_result, make_settings, tmp_path):
    settings = make_settings(encoder="auto", max_steps=150, validate_every=150, copies=4)
    result = distil(turn_result.folder, make_labeled_frame(150, seed=1), tmp_path / "student", settings)
    assert result.tagger().model.manifest.architecture == "turn"
    assert min(result.comparison["agreement"].values()) > 0.9


def test_train_turn_architecture_with_other_encoder_raises(make_settings, make_encoder, tmp_path):
    with pytest.raises(InputError, match="needs a BERT"):
        train(
            make_labeled_frame(30),
            tmp_path / "model",
            make_settings(encoder=make_encoder("mpnet"), architecture="turn"),
        )
