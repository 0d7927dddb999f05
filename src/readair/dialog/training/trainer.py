"""The training loop.

The learning rate schedule is a function of the step, so a checkpoint needs no scheduler state. It differs from
`transformers.get_scheduler`, whose first warm-up step has a rate of zero.
"""

import hashlib
import logging
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from readair.array_types import Float32Array, FloatArray, IntArray
from readair.dialog.config import Settings
from readair.dialog.labels import UNLABELED, encode_labels
from readair.dialog.model_io import compute_task_probabilities
from readair.dialog.training.batching import batch_by_token_count
from readair.dialog.training.calibration import calibrate_tasks
from readair.dialog.training.checkpoint import Checkpoint, TrainerState
from readair.dialog.training.defaults import ResolvedSettings
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.evaluator import Evaluator
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.sampler import BatchSampler, TrainingBatch
from readair.dialog.training.train_dataset import TrainDataset
from readair.dialog.types import Conversation, hash_conversations
from readair.dialog.windowing import Context, index_scored_segments
from readair.errors import InputError, format_quoted_list
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

_MIN_TURNS_TO_SELECT_BEST = 100  # On fewer, the best validation score is mostly noise, so the last weights are kept.
_MIN_CHECKPOINT_INTERVAL_SECONDS = 60
_TRAINING_SECONDS_PER_CHECKPOINT_SECOND = (
    100  # A large model's checkpoints are slow to write, so they are less frequent.
)
_MAX_MICRO_BATCH_TOKENS = 8192
_STEP_SEED_STRIDE = 1_000_003
_FINGERPRINT_LENGTH = 16
_MAX_LISTED_SCORES = 40
# For the time estimate.
_TIMED_STEP_COUNT = 8
_FORWARD_PASSES_PER_STEP = 3  # A training step costs about three forward passes over the same tokens.
_EXPORT_VALIDATION_PASSES = 3


@dataclass(frozen=True)
class TrainingOutput:
    """A trained model before export.

    Attributes:
        model: The model, with the selected weights.
        settings: The settings of the run.
        device: Where the model was trained.
        evaluator: The validation data.
        validation_logits: The model's logits on that data, in each context. After cross-validation, those of the model
            that held each turn out.
        label_counts: With `settings.balance_labels`, the number of training turns of each label of each task.
        state: The step counts and learning curves.
        checkpoint: The run's checkpoint, to be deleted once its results are saved, or None.
    """

    model: TaggingModel
    settings: ResolvedSettings
    device: DeviceConfig
    evaluator: Evaluator
    validation_logits: dict[Context, Float32Array]
    label_counts: dict[str, IntArray]
    state: TrainerState
    checkpoint: Checkpoint | None

    def predict_probabilities(self, conversations: Sequence[Conversation]) -> dict[str, FloatArray]:
        """Return each task's calibrated probabilities in the widest context, as the unquantized model gives them."""
        context = self.settings.contexts[0]
        tasks = calibrate_tasks(self.evaluator, self.validation_logits, self.settings, self.label_counts)
        if conversations is self.evaluator.conversations:
            return compute_task_probabilities(tasks, self.validation_logits[context], context)
        return self.model.predict_probabilities(conversations, context, tasks, self.device)


class Trainer:
    """Trains a model with AdamW, and selects its weights by a validation score.

    Attributes:
        model: The model, which is trained in place.
        settings: The settings of the run.
        device: The device and precision that the settings select.
        total_steps: The number of optimizer steps, unless the run stops early.
    """

    def __init__(
        self,
        model: TaggingModel,
        settings: ResolvedSettings,
        train_dataset: TrainDataset,
        eval_dataset: Sequence[Conversation],
        *,
        validates: bool = True,
    ) -> None:
        """Move `model` to the device, and build the first epoch and the optimizer.

        Args:
            model: The initial model.
            settings: The result of `resolve_settings`.
            train_dataset: A `SupervisedDataset` or a `DistillationDataset`.
            eval_dataset: Labelled validation conversations.
            validates: Whether to score `eval_dataset` during the run. If not, it has no influence on the weights, and
                only the final model predicts it.

        Raises:
            InputError: `eval_dataset` does not give the score `settings.select`, or the device is not available.
        """
        self.model = model
        self.settings = settings
        self.device = DeviceConfig.from_settings(settings)
        self._evaluator = Evaluator(model, eval_dataset, settings)
        score_names = self._evaluator.list_score_names()
        if validates and settings.select not in score_names:
            raise InputError(
                f"select is {settings.select!r}, which is not a score of this data.",
                location="settings",
                hint=f"Use one of {format_quoted_list(score_names, _MAX_LISTED_SCORES)}.",
            )
        validation_turn_count = max(len(targets.turn_indices) for targets in self._evaluator.targets.values())
        self._selects_best = settings.always_select_best or validation_turn_count >= _MIN_TURNS_TO_SELECT_BEST
        self._validates = validates
        self._log_level = logging.INFO
        self._best_weights: dict[str, Tensor] = {}
        self._best_logits: dict[Context, Float32Array] = {}  # Empty if the best step preceded a resumption.

        self._sampler = BatchSampler(model, settings, train_dataset)
        self._first_epoch = self._sampler.build_epoch(0)
        self.total_steps = compute_total_steps(settings, len(self._first_epoch))
        self._validation_interval = settings.validate_every or math.ceil(self.total_steps / settings.validation_count)

        model.classifier.to(self.device.device)
        self._unfreeze_layers(self.total_steps)
        self._parameters = {name: value for name, value in model.classifier.named_parameters() if value.requires_grad}
        self._optimizer = self._create_optimizer()

    def train(
        self,
        output_directory: Path | None = None,
        progress: ProgressCallback = ignore_progress,
        *,
        later_steps: int = 0,
        verbose: bool = True,
    ) -> TrainingOutput:
        """Run the training, once, and load the selected weights into the model.

        Args:
            output_directory: The directory in which the model will be saved. If set, checkpoints are written to
                `OUTPUT_DIRECTORY.unfinished`, and a matching checkpoint there is resumed.
            progress: Called with the completed and total numbers of steps.
            later_steps: The number of steps of the runs that follow this one, which the time estimate includes.
            verbose: Whether to log the size of the run, its duration and its scores.

        Returns:
            The trained model and the state of its run.

        Raises:
            InputError: The loss diverged.
        """
        checkpoint = None
        state = TrainerState()
        if output_directory:
            checkpoint = Checkpoint.for_output_directory(output_directory, self._compute_fingerprint())
            state = checkpoint.restore(self._parameters, self._best_weights, self._optimizer)
        self._log_level = logging.INFO if verbose else logging.DEBUG
        if state.step:
            logger.log(self._log_level, "Resuming at step %d of %d.", state.step, self.total_steps)
        else:
            logger.log(self._log_level, "Training for %d steps on %s.", self.total_steps, self.device)
        self._run_steps(state, checkpoint, progress, later_steps)
        self.model.classifier.load_state_dict(self._best_weights, strict=False)
        self.model.classifier.eval()
        with self.device.autocast():
            logits = self._best_logits or self._evaluator.predict_logits()
        label_counts = self._count_training_labels() if self.settings.balance_labels else {}
        return TrainingOutput(
            self.model, self.settings, self.device, self._evaluator, logits, label_counts, state, checkpoint
        )

    def _count_training_labels(self) -> dict[str, IntArray]:
        """Count the training turns of each label of each task."""
        conversations = self._sampler.dataset.get_epoch_data(0).conversations
        label_counts = {}
        for task, labels in self.model.tasks.items():
            label_indices = encode_labels(conversations, task, labels)
            label_counts[task] = np.bincount(label_indices[label_indices != UNLABELED], minlength=len(labels))
        return label_counts

    def _compute_fingerprint(self) -> str:
        """Hash what must match for a run to resume: the data, the settings and the pretrained weights."""
        digest = hashlib.sha256(self._sampler.dataset.compute_digest().encode())
        digest.update(hash_conversations(self._evaluator.conversations).encode())
        digest.update(self.settings.model_dump_json().encode())
        for name, tensor in self.model.classifier.state_dict().items():
            # The probe's heads vary with the thread count, and a checkpoint replaces the heads anyway.
            if not name.startswith("heads."):
                digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    def _run_steps(
        self, state: TrainerState, checkpoint: Checkpoint | None, progress: ProgressCallback, later_steps: int
    ) -> None:
        """Train from `state.step` to the end, with validations and checkpoints."""
        last_save_time = time.monotonic()
        save_interval: float = _MIN_CHECKPOINT_INTERVAL_SECONDS
        step_timings: list[tuple[float, int]] = []
        progress(state.step, self.total_steps)
        for batch in islice(self._iter_batches(), state.step, self.total_steps):
            if self._should_stop_early(state):
                logger.info("Stopping early after %d validations without improvement.", self.settings.patience)
                break
            step_start_time = time.monotonic()
            self._train_step(batch, state)
            state.step += 1
            if len(step_timings) < _TIMED_STEP_COUNT:
                token_count = sum(window.token_count for window in batch.windows)
                step_timings.append((time.monotonic() - step_start_time, token_count))
                if len(step_timings) == min(_TIMED_STEP_COUNT, self.total_steps):
                    self._log_time_estimate(step_timings, self.total_steps - state.step + later_steps)
            is_validation_step = state.step % self._validation_interval == 0 or state.step == self.total_steps
            if is_validation_step:
                self._record_training_metrics(state)
                if self._validates:
                    self._validate_model(state)
            if is_validation_step or time.monotonic() - last_save_time > save_interval:
                state.seconds += time.monotonic() - last_save_time
                last_save_time = time.monotonic()
                if checkpoint:
                    checkpoint.save(state, self._parameters, self._best_weights, self._optimizer)
                scaled_save_time = _TRAINING_SECONDS_PER_CHECKPOINT_SECOND * (time.monotonic() - last_save_time)
                save_interval = max(_MIN_CHECKPOINT_INTERVAL_SECONDS, scaled_save_time)
            progress(state.step, self.total_steps)

    def _iter_batches(self) -> Iterator[TrainingBatch]:
        """Yield the batches of all epochs, without end."""
        yield from self._first_epoch
        self._first_epoch = []
        for epoch in count(1):
            yield from self._sampler.build_epoch(epoch)

    def _log_time_estimate(self, step_timings: list[tuple[float, int]], remaining_steps: int) -> None:
        """Log the remaining time, from the seconds and token counts of the first steps."""
        warm_timings = step_timings[len(step_timings) // 2 :]  # The earliest steps also allocate their memory.
        seconds_per_step, tokens_per_step = map(statistics.fmean, zip(*warm_timings, strict=True))
        validation_tokens = sum(
            window.token_count for windows in self._evaluator.windows.values() for window in windows
        )
        validation_passes = self._validates * remaining_steps / self._validation_interval + _EXPORT_VALIDATION_PASSES
        validation_steps = validation_passes * validation_tokens / tokens_per_step / _FORWARD_PASSES_PER_STEP
        remaining_seconds = seconds_per_step * (remaining_steps + validation_steps)
        logger.log(self._log_level, "Estimated time: about %s.", _format_duration(remaining_seconds))

    def _should_stop_early(self, state: TrainerState) -> bool:
        """Apply `patience` in the second half of the run. Scores are noisy until the learning rate has decayed."""
        if not self._validates or self.settings.patience is None or 2 * state.step < self.total_steps:
            return False
        return sum(point["step"] > state.best_step for point in state.curves) >= self.settings.patience

    def _train_step(self, batch: TrainingBatch, state: TrainerState) -> None:
        """Take one optimizer step, and add its metrics to `state.running`."""
        settings = self.settings
        classifier = self.model.classifier
        # A seed for each step makes dropout independent of whether the run was resumed.
        torch.manual_seed((settings.seed * _STEP_SEED_STRIDE + state.step) % 2**63)
        classifier.train()
        classifier.encoder.train(settings.tuning != "frozen")
        self._unfreeze_layers(state.step)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak_lr"] * compute_learning_rate_factor(settings, state.step, self.total_steps)
        metrics = self._accumulate_gradients(batch)
        if not math.isfinite(metrics["loss"]):
            raise InputError(f"Training diverged at step {state.step + 1}.", hint="Set a lower learning_rate.")
        torch.nn.utils.clip_grad_norm_(self._parameters.values(), settings.clip)
        self._optimizer.step()
        self._optimizer.zero_grad()
        state.running = {name: state.running.get(name, 0) + value for name, value in metrics.items()}

    def _accumulate_gradients(self, batch: TrainingBatch) -> dict[str, float]:
        """Run the forward and backward passes of `batch`, and return its loss and its counts of turns."""
        turn_indices = index_scored_segments(batch.windows)[2]
        labeled_counts = (batch.label_indices[turn_indices] != UNLABELED).sum(axis=0).tolist()
        metrics = {"steps": 1.0, "loss": 0.0}
        for task, labeled_count in zip(self.model.tasks, labeled_counts, strict=True):
            metrics[f"{task}.correct"] = 0
            metrics[f"{task}.labeled"] = labeled_count
        # Micro-batches bound the memory of a batch of very long conversations.
        max_tokens = max(self.settings.batch_tokens or 0, _MAX_MICRO_BATCH_TOKENS)
        for windows in batch_by_token_count(batch.windows, max_tokens):
            rows, columns, micro_batch_turns = index_scored_segments(windows)
            with self.device.autocast():
                logits = self.model.classifier(self.model.batch_builder.collate(windows, batch.context))[rows, columns]
            loss, correct_counts = self._compute_loss(
                logits, batch, micro_batch_turns, labeled_counts, len(turn_indices)
            )
            loss.backward()
            metrics["loss"] += loss.item()
            for task, correct_count in zip(self.model.tasks, correct_counts.tolist(), strict=True):
                metrics[f"{task}.correct"] += correct_count
        return metrics

    def _compute_loss(
        self,
        logits: Tensor,
        batch: TrainingBatch,
        turn_indices: IntArray,
        labeled_counts: list[int],
        segment_count: int,
    ) -> tuple[Tensor, Tensor]:
        """Compute a micro-batch's contribution to the mean loss of `batch`.

        Args:
            logits: The logits of the micro-batch's scored segments, with shape (row_count, output_count).
            batch: The whole batch.
            turn_indices: The turn of each row of `logits`.
            labeled_counts: For each task, the number of labelled segments in the whole batch.
            segment_count: The number of scored segments in the whole batch.

        Returns:
            The loss, and each task's number of correct predictions.
        """
        labels = torch.from_numpy(batch.label_indices[turn_indices]).to(logits.device).T
        task_logits = logits.split(self.model.label_counts, dim=1)
        smoothing = self.settings.label_smoothing
        losses = [
            functional.cross_entropy(
                values, task_labels, ignore_index=UNLABELED, reduction="sum", label_smoothing=smoothing
            )
            / max(total, 1)
            for values, task_labels, total in zip(task_logits, labels, labeled_counts, strict=True)
        ]
        if batch.teacher_outputs is not None:
            teacher_outputs = torch.from_numpy(batch.teacher_outputs[turn_indices]).to(logits.device).float()
            teacher_weight = self.settings.teacher_weight
            for index, teacher_logits in enumerate(teacher_outputs.split(self.model.label_counts, dim=1)):
                divergence = _compute_divergence(task_logits[index], teacher_logits, self.settings.teacher_temperature)
                total_loss = teacher_weight * divergence + (1 - teacher_weight) * labeled_counts[index] * losses[index]
                losses[index] = total_loss / segment_count
        weighted_losses = [
            self.settings.loss_weights.get(task, 1.0) * loss
            for task, loss in zip(self.model.tasks, losses, strict=True)
        ]
        predictions = torch.stack([values.argmax(dim=1) for values in task_logits])
        return torch.stack(weighted_losses).sum(), (predictions == labels).sum(dim=1)

    def _record_training_metrics(self, state: TrainerState) -> None:
        """Append the means of `state.running` to `state.curves`, and reset it."""
        running = state.running
        point = {"step": state.step, "train.loss": running["loss"] / running["steps"]}
        for task in self.model.tasks:
            point[f"train.{task}.accuracy"] = running[f"{task}.correct"] / max(running[f"{task}.labeled"], 1)
        state.curves.append(point)
        state.running = {}
        if not self._validates:
            state.best_step = state.step
            logger.log(self._log_level, "Step %d: training loss %.3f", state.step, point["train.loss"])

    def _validate_model(self, state: TrainerState) -> None:
        """Add the validation scores to the last point of `state.curves`, and copy the weights if they are the best."""
        with self.device.autocast():
            logits = self._evaluator.predict_logits()
        scores = self._evaluator.compute_scores(logits)
        point = state.curves[-1]
        point |= {f"validation.{name}": score for name, score in scores.items()}
        metric = self.settings.select
        message = "Step %d: training loss %.3f, validation %s %.3f"
        logger.log(self._log_level, message, state.step, point["train.loss"], metric, scores[metric])
        score = -scores[metric] if metric == "loss" else scores[metric]
        if state.best_score is None or score >= state.best_score or not self._selects_best:
            state.best_score = score
            state.best_step = state.step
            self._best_logits = logits
            self._best_weights = {name: value.detach().to("cpu", copy=True) for name, value in self._parameters.items()}

    def _unfreeze_layers(self, step: int) -> None:
        """Set which encoder layers are trainable at `step`."""
        settings = self.settings
        classifier = self.model.classifier
        layer_count = 0 if settings.tuning == "frozen" else len(classifier.encoder.layers) - settings.frozen_layers
        if settings.tuning == "gradual":
            # Only the heads train at first. Layers unfreeze from the top, the last one halfway through the run.
            layer_count = min(layer_count, 2 * step * layer_count // self.total_steps)
        classifier.set_trainable_layers(
            layer_count, word_embeddings=settings.tune_word_embeddings or settings.reset_weights
        )

    def _create_optimizer(self) -> torch.optim.AdamW:
        """Create AdamW with one parameter group for each pair of a peak learning rate and a weight decay."""
        settings = self.settings
        parameter_groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self._parameters.items():
            learning_rate = settings.learning_rate if name.startswith("encoder.") else settings.head_learning_rate
            weight_decay = settings.weight_decay if parameter.ndim > 1 else 0.0
            parameter_groups.setdefault((learning_rate, weight_decay), []).append(parameter)
        groups = [
            {"params": parameters, "peak_lr": learning_rate, "weight_decay": weight_decay}
            for (learning_rate, weight_decay), parameters in parameter_groups.items()
        ]
        return torch.optim.AdamW(groups, fused=True)


def compute_learning_rate_factor(settings: Settings, step: int, total_steps: int) -> float:
    """Return the fraction of the peak learning rate at `step`, counted from 0."""
    warmup_steps = round(settings.warmup * total_steps)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    decay_fraction = (step - warmup_steps) / (total_steps - warmup_steps)
    match settings.decay:
        case "linear":
            return 1 - decay_fraction
        case "cosine":
            return (1 + math.cos(math.pi * decay_fraction)) / 2
        case "none":
            return 1.0


def _compute_divergence(student_logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """Sum the KL divergence between the two distributions at `temperature` over all rows."""
    student = (student_logits / temperature).log_softmax(dim=1)
    teacher = (teacher_logits / temperature).log_softmax(dim=1)
    # The temperature divides the gradient by its square (Hinton et al., 2015).
    return temperature**2 * functional.kl_div(student, teacher, reduction="sum", log_target=True)


def compute_total_steps(settings: ResolvedSettings, steps_per_epoch: int) -> int:
    """Return the lower of the step limits that `epochs` and `max_steps` set."""
    epoch_limit = settings.epochs * max(steps_per_epoch, 1) if settings.epochs else None
    return min(limit for limit in (epoch_limit, settings.max_steps) if limit)


def _format_duration(seconds: float) -> str:
    """Format an estimate in seconds, minutes or hours."""
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} hours"
