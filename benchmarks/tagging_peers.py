"""The peer processes of tagging.py: python benchmarks/tagging_peers.py PEER WORK_DIRECTORY

Each peer prints its turns per second on the directory's texts.json. Peers are timed after a warm-up, and all except
the pipeline on text that is already tokenized. Each int8 runtime tries several batch sizes and stream counts on a
sample, and is timed with the fastest. Run `prepare` in place of PEER first.

This module does not import readair, which would add to the peers' memory.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

type TokenIds = list[int]
type Batch = dict[str, NDArray[np.int64]]  # `ids` and `mask`, each with shape (turn_count, token_count).
type BatchRunner = Callable[[Sequence[Batch]], None]

ENCODER = os.environ.get("PEER_ENCODER", "sentence-transformers/all-MiniLM-L6-v2")
CPU_COUNT = os.process_cpu_count() or 1
BATCH_TOKEN_COUNTS = (256, 512, 1024)
# A larger encoder is slow, so it is tuned and timed on fewer turns.
SAMPLE_TURN_COUNT = 2000 if "MiniLM" in ENCODER else 400
TIMED_TURN_STRIDE = 1 if "MiniLM" in ENCODER else 6
QUICK_SAMPLE_TURN_COUNT = 1000
QUICK_TIMED_TURN_STRIDE = 5
WARMUP_BATCH_STRIDE = 8
PIPELINE_WARMUP_TURN_COUNT = 50

TEXTS_FILE = "texts.json"
TOKEN_IDS_FILE = "ids.json"
CTRANSLATE2_DIRECTORY = "ctranslate2"
ONNX_RUNTIME_FILE = "int8.onnx"
OPENVINO_FILE = "int8.xml"


def prepare_inputs(work_directory: Path) -> None:
    """Tokenize the texts, and convert the encoder unless an earlier call did."""
    import transformers

    texts = json.loads((work_directory / TEXTS_FILE).read_text())
    token_ids = transformers.AutoTokenizer.from_pretrained(ENCODER)(texts, truncation=True)["input_ids"]
    (work_directory / TOKEN_IDS_FILE).write_text(json.dumps(token_ids))
    if not (work_directory / OPENVINO_FILE).exists():
        convert_encoder(token_ids, work_directory)


def convert_encoder(token_ids: Sequence[TokenIds], work_directory: Path) -> None:
    """Convert the encoder to int8 for each runtime, as that runtime's documentation recommends."""
    import ctranslate2
    import nncf
    import openvino
    import transformers
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    converter = ctranslate2.converters.TransformersConverter(ENCODER)
    converter.convert(work_directory / CTRANSLATE2_DIRECTORY, quantization="int8")

    float_path = work_directory / "float.onnx"
    fused_path = work_directory / "fused.onnx"
    export_onnx(next(iter_batches(token_ids[:4], 4096)), float_path)
    config = transformers.AutoConfig.from_pretrained(ENCODER)
    fused_model = optimize_model(str(float_path), "bert", config.num_attention_heads, config.hidden_size)
    fused_model.save_model_to_file(str(fused_path))
    quantize_dynamic(fused_path, work_directory / ONNX_RUNTIME_FILE, extra_options={"DefaultTensorType": 1})

    calibration_dataset = nncf.Dataset(list(iter_batches(token_ids[:SAMPLE_TURN_COUNT], 512)))
    quantized_model = nncf.quantize(
        openvino.convert_model(float_path), calibration_dataset, model_type=nncf.ModelType.TRANSFORMER
    )
    openvino.save_model(quantized_model, work_directory / OPENVINO_FILE)


def export_onnx(example_batch: Batch, path: Path) -> None:
    """Export the encoder as a float ONNX graph with dynamic shapes."""
    import torch
    import transformers

    class FirstTokenEncoder(torch.nn.Module):
        """An encoder that returns the vector of each turn's first token."""

        def __init__(self) -> None:
            """Load the pretrained weights."""
            super().__init__()
            self.model = transformers.AutoModel.from_pretrained(ENCODER, attn_implementation="eager")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            """Return vectors with shape (turn_count, hidden_size)."""
            attention_bias = (1.0 - mask[:, None, None, :].float()) * -1e4
            return self.model(input_ids=ids, attention_mask=attention_bias).last_hidden_state[:, 0]

    example_inputs = tuple(map(torch.from_numpy, example_batch.values()))
    axes = {name: {0: "batch", 1: "tokens"} for name in example_batch}
    model = FirstTokenEncoder().eval()
    torch.onnx.export(model, example_inputs, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)


def iter_batches(token_ids: Sequence[TokenIds], max_batch_tokens: int) -> Iterator[Batch]:
    """Yield batches of turns in descending order of length, which need almost no padding."""
    remaining_turns = sorted(token_ids, key=len)
    while remaining_turns:
        max_length = len(remaining_turns[-1])
        batch_size = min(max(max_batch_tokens // max_length, 1), len(remaining_turns))
        turns = [remaining_turns.pop() for _ in range(batch_size)]
        padded_ids = np.array([turn + [0] * (max_length - len(turn)) for turn in turns])
        yield {"ids": padded_ids, "mask": (padded_ids > 0).astype(np.int64)}


def run_in_threads(encode_batch: Callable[[Batch], object], thread_count: int, batches: Sequence[Batch]) -> None:
    """Call `encode_batch` for every batch on a thread pool."""
    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(encode_batch, batches))


def load_onnx_runtime(work_directory: Path, stream_count: int) -> BatchRunner:
    """Load ONNX Runtime, with the CPUs divided among `stream_count` concurrent batches."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CPU_COUNT // stream_count
    session = onnxruntime.InferenceSession(work_directory / ONNX_RUNTIME_FILE, options)
    return partial(run_in_threads, partial(session.run, None), stream_count)


def load_ctranslate2(work_directory: Path, stream_count: int) -> BatchRunner:
    """Load CTranslate2, with the CPUs divided among `stream_count` concurrent batches."""
    import ctranslate2

    encoder = ctranslate2.Encoder(
        str(work_directory / CTRANSLATE2_DIRECTORY),
        compute_type="int8",
        inter_threads=stream_count,
        intra_threads=CPU_COUNT // stream_count,
    )

    def encode_batch(batch: Batch) -> None:
        """Encode a batch without its padding, which CTranslate2 adds itself."""
        encoder.forward_batch([row[row > 0].tolist() for row in batch["ids"]])

    return partial(run_in_threads, encode_batch, stream_count)


def load_openvino(work_directory: Path, stream_count: int) -> BatchRunner:
    """Load OpenVINO with `stream_count` streams."""
    import openvino

    model = openvino.Core().compile_model(work_directory / OPENVINO_FILE, "CPU", {"NUM_STREAMS": str(stream_count)})
    queue = openvino.AsyncInferQueue(model, 2 * stream_count)

    def run_batches(batches: Sequence[Batch]) -> None:
        """Queue every batch, and wait for the last."""
        for batch in batches:
            queue.start_async(batch)
        queue.wait_all()

    return run_batches


def measure_throughput(run_batches: BatchRunner, max_batch_tokens: int, token_ids: Sequence[TokenIds]) -> float:
    """Return the turns per second of one configuration, excluding batching and a warm-up."""
    batches = list(iter_batches(token_ids, max_batch_tokens))
    run_batches(batches[::WARMUP_BATCH_STRIDE])
    start_time = time.perf_counter()
    run_batches(batches)
    return len(token_ids) / (time.perf_counter() - start_time)


def measure_tuned_throughput(
    load_runtime: Callable[[Path, int], BatchRunner], work_directory: Path, is_quick: bool
) -> float:
    """Return a runtime's turns per second, with the configuration that is fastest on a sample."""
    token_ids = json.loads((work_directory / TOKEN_IDS_FILE).read_text())
    runners = [load_runtime(work_directory, stream_count) for stream_count in {1, CPU_COUNT}]
    sample_size = min(SAMPLE_TURN_COUNT, QUICK_SAMPLE_TURN_COUNT) if is_quick else SAMPLE_TURN_COUNT
    stride = max(TIMED_TURN_STRIDE, QUICK_TIMED_TURN_STRIDE) if is_quick else TIMED_TURN_STRIDE
    best_configuration = max(
        product(runners, BATCH_TOKEN_COUNTS),
        key=lambda configuration: measure_throughput(*configuration, token_ids[:sample_size]),
    )
    return measure_throughput(*best_configuration, token_ids[::stride])


def measure_pipeline_throughput(work_directory: Path) -> float:
    """Return the turns per second of the transformers pipeline with its defaults.

    The pipeline processes one turn at a time, so an evenly spaced sample gives its throughput.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    texts = json.loads((work_directory / TEXTS_FILE).read_text())
    sample_texts = texts[:: max(len(texts) // SAMPLE_TURN_COUNT, 1)]
    classifier = transformers.pipeline("text-classification", ENCODER, device="cpu")
    classifier(sample_texts[:PIPELINE_WARMUP_TURN_COUNT])
    start_time = time.perf_counter()
    classifier(sample_texts)
    return len(sample_texts) / (time.perf_counter() - start_time)


PIPELINE_NAME = "transformers pipeline"
INT8_PEERS: dict[str, Callable[[Path, int], BatchRunner]] = {
    "ONNX Runtime int8": load_onnx_runtime,
    "CTranslate2 int8": load_ctranslate2,
    "OpenVINO int8": load_openvino,
}


def main() -> None:
    """Prepare the work directory, or print one peer's turns per second."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["prepare", PIPELINE_NAME, *INT8_PEERS])
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--quick", action="store_true", help="tune and time an int8 runtime on fewer turns")
    arguments = parser.parse_args()
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

    if arguments.peer == "prepare":
        prepare_inputs(arguments.work_directory)
    elif arguments.peer == PIPELINE_NAME:
        print(measure_pipeline_throughput(arguments.work_directory))
    else:
        print(measure_tuned_throughput(INT8_PEERS[arguments.peer], arguments.work_directory, arguments.quick))


if __name__ == "__main__":
    main()
