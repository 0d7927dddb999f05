"""Checkpoints of an unfinished run. Each is one safetensors file, from which an interrupted run resumes."""

import json
import logging
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from readair.io.atomic import write_file_atomically

logger = logging.getLogger(__name__)


@dataclass
class TrainerState:
    """The progress of a run. The field names are JSON keys in checkpoints.

    Attributes:
        step: The number of completed optimizer steps.
        seconds: The training time, summed over resumptions.
        best_step: The step of the selected weights.
        best_score: Their validation score, negated for a loss. None before the first validation.
        curves: The step, training metrics and validation scores at each validation.
        running: Sums of the training metrics since the last validation.
    """

    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_score: float | None = None
    curves: list[dict[str, float]] = field(default_factory=list)
    running: dict[str, float] = field(default_factory=dict)


def get_checkpoint_directory(output_directory: Path) -> Path:
    """Return the sibling of `output_directory` that holds the files of unfinished runs."""
    resolved_directory = output_directory.resolve()
    return resolved_directory.with_name(f"{resolved_directory.name}.unfinished")


def delete_run_file(path: Path) -> None:
    """Delete a file of a checkpoint directory, its partial writes, and the directory if it is then empty."""
    for matching_path in path.parent.glob(f"*{path.name}*"):
        matching_path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint file.

    Its tensors are named `weight/NAME` for the current value of a parameter, `best/NAME` for its selected value, and
    `KEY/NAME` for each key of its optimizer state. The file's metadata has the `TrainerState` as JSON, and a
    checksum of that state and the tensors.

    Attributes:
        path: The file, which may not exist yet.
    """

    path: Path

    @classmethod
    def for_output_directory(cls, output_directory: Path, fingerprint: str) -> Checkpoint:
        """Return the checkpoint of a run. Each `fingerprint` has a separate file, so no run overwrites another."""
        path = get_checkpoint_directory(output_directory) / f"{fingerprint}.safetensors"
        if not path.exists() and any(path.parent.glob("*.safetensors")):
            logger.warning(
                "%s contains a checkpoint for other data or settings. It is kept, and this run starts from step 0.",
                path.parent,
            )
        return cls(path)

    def save(
        self,
        state: TrainerState,
        parameters: dict[str, nn.Parameter],
        best_weights: dict[str, Tensor],
        optimizer: torch.optim.Optimizer,
    ) -> None:
        """Write the checkpoint atomically.

        Raises:
            OSError: The file cannot be written.
        """
        tensors = {f"best/{name}": tensor for name, tensor in best_weights.items()}
        for name, parameter in parameters.items():
            tensors[f"weight/{name}"] = parameter.detach()
            tensors |= {f"{key}/{name}": tensor for key, tensor in optimizer.state.get(parameter, {}).items()}
        cpu_tensors = {name: tensor.cpu().clone() for name, tensor in tensors.items()}
        state_json = json.dumps(asdict(state))
        metadata = {"state": state_json, "checksum": _compute_checksum(state_json, cpu_tensors)}
        with write_file_atomically(self.path) as temporary_path:
            try:
                save_file(cpu_tensors, temporary_path, metadata)
            except SafetensorError as error:
                raise OSError(error) from error

    def restore(
        self, parameters: dict[str, nn.Parameter], best_weights: dict[str, Tensor], optimizer: torch.optim.Optimizer
    ) -> TrainerState:
        """Load the stored tensors into the arguments in place.

        A corrupt file is renamed to `NAME.corrupt` with a warning, and the arguments are left unchanged.

        Returns:
            The stored state, or the initial state if the file does not exist or is corrupt.
        """
        if not self.path.exists():
            return TrainerState()
        try:
            state, tensors = self._read_verified_content()
        except (SafetensorError, ValueError) as error:
            corrupt_path = self.path.replace(self.path.with_name(f"{self.path.name}.corrupt"))
            logger.warning(
                "%s: the checkpoint is corrupt (%s). It is renamed to %s, and this run starts from step 0.",
                self.path,
                error,
                corrupt_path.name,
            )
            return TrainerState()
        for key, tensor in tensors.items():
            prefix, name = key.split("/", 1)
            if prefix == "best":
                best_weights[name] = tensor
            elif prefix == "weight":
                parameters[name].data.copy_(tensor)
            else:
                optimizer.state[parameters[name]][prefix] = tensor.to(parameters[name].device)
        return state

    def delete(self) -> None:
        """Delete the file and any corrupt predecessor, and their directory if no other run uses it."""
        delete_run_file(self.path)

    def _read_verified_content(self) -> tuple[TrainerState, dict[str, Tensor]]:
        """Read the state and the tensors, and raise `ValueError` if their checksum differs from the stored one."""
        with safe_open(self.path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dict)
        state_json = metadata.get("state", "")
        if metadata.get("checksum") != _compute_checksum(state_json, tensors):
            raise ValueError("the checksum differs from the stored one")
        return TrainerState(**json.loads(state_json)), tensors


def _compute_checksum(state_json: str, tensors: Mapping[str, Tensor]) -> str:
    """Compute the CRC-32 of `state_json`, and of the name, type, shape and bytes of each CPU tensor."""
    checksum = zlib.crc32(state_json.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
