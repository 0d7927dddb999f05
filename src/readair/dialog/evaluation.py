"""Evaluation of a model on labeled conversations, with bootstrap intervals and trivial baselines."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, cast

import numpy as np

from readair.array_types import BoolArray, FloatArray, IntArray
from readair.dialog.deduplication import find_near_duplicates
from readair.dialog.formats import ConversationSource, ReadOptions, Transcript, load_transcripts
from readair.dialog.labels import rename_labels, replace_emotion_synonyms
from readair.dialog.metrics import (
    LabelScores,
    TaskPredictions,
    TaskTargets,
    build_task_targets,
    compute_allacc,
    compute_calibration_error,
)
from readair.dialog.model_io import ModelPath
from readair.dialog.splits import (
    build_missing_labels_error,
    format_source_names,
    get_resampling_groups,
    list_splits,
    select_split,
)
from readair.dialog.tagger import Tagger, resolve_tagger
from readair.dialog.types import Conversation, TaskLabels
from readair.errors import InputError, format_option, format_quoted_list
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

_RESAMPLE_COUNT = 1000
_INTERVAL_QUANTILES = (0.025, 0.975)


class MetricScores(TypedDict):
    """The metrics of one task, as `TaskPredictions.compute_scores` defines them."""

    accuracy: float
    accuracy_without_neutral: NotRequired[float]
    micro_f1: float
    macro_f1: float
    weighted_f1: float


class TaskReport(MetricScores):
    """The evaluation of one task. `evaluate` documents the keys."""

    turns: int
    calibration_error: float
    intervals: dict[str, list[float]]
    baselines: dict[str, dict[str, float]]
    labels: dict[str, LabelScores]
    confusion: list[list[int]]


class ScoreSummary(TypedDict):
    """ALLACC, and the metrics of each task."""

    allacc: float
    tasks: dict[str, dict[str, float]]


class ScoreReport(TypedDict):
    """The result of `score_predictions`. `evaluate` documents the keys."""

    conversations: int
    turns: int
    resampled: Literal["conversations", "stretches of turns"]
    allacc: float
    allacc_interval: list[float]
    allacc_baselines: dict[str, float]
    tasks: dict[str, TaskReport]


class EvaluationReport(ScoreReport):
    """The result of `evaluate`, which documents the keys."""

    split: str | None
    context: str
    near_copies: NotRequired[int]
    without_near_copies: NotRequired[ScoreSummary]


def evaluate(
    data: ConversationSource,
    model: Tagger | ModelPath | None = None,
    *,
    split: str | None = None,
    context: str | None = None,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> EvaluationReport:
    """Score a model on labeled conversations.

    Each task is scored against the column of the same name, ignoring case; a task without one is skipped. Synonyms of
    the model's emotions, such as `joy` for `happiness`, are accepted. Any other label that the model does not have
    counts as an error. Empty turns, and turns in a language that the model does not support, are not scored.

    Args:
        data: The path of a file, directory or zip archive; a data set name such as `"meld"`; a polars or pandas data
            frame; or a list of these.
        model: A `Tagger`, or any `model` that `Tagger` accepts. By default a bundled model is selected by language.
        split: `"train"`, `"validation"` or `"test"`. The default is `"test"`, or else the data's last split. Data
            without splits is scored whole.
        context: `"full"`, `"past"` or `"none"`. The default is the tagger's context.
        options: The format, columns, sheet or encoding, where detection is not enough.
        progress: Called with the number of tagged turns and the total.

    Returns:
        The dictionary that `readair dialog evaluate --json` prints. Scores range from 0 to 1.

        - `split`, `context`, `conversations`, `turns`: what was evaluated.
        - `tasks`: for each task,
            - `turns`: the number of scored turns.
            - `accuracy`, `macro_f1`, `weighted_f1`; and `micro_f1`, which excludes the label `neutral`.
            - `accuracy_without_neutral`: if the task has `neutral`, the accuracy on the other turns when `neutral`
              may not be predicted.
            - `calibration_error`: the expected calibration error.
            - `intervals`: the 95% bootstrap interval `[low, high]` of each metric.
            - `baselines`: the metrics of `majority` (always the most frequent label) and, if the task has the label
              `question`, of `question_mark` (`question` if the text has a question mark).
            - `labels`: the `precision`, `recall`, `f1` and `turns` of each label.
            - `confusion`: turn counts by true label (rows) and predicted label, in the order of `labels`.
        - `allacc`, `allacc_interval`, `allacc_baselines`: the mean of the tasks' accuracies, using
          `accuracy_without_neutral` where a task has it.
        - `resampled`: the bootstrap's unit, `conversations`, or `stretches of turns` for under 10 conversations.
        - `near_copies`: if the data has a training split, the number of conversations that nearly duplicate one in it.
        - `without_near_copies`: `allacc` and `tasks` for the other conversations, if there are any.

    Raises:
        InputError: `data` or `model` cannot be read, `split` does not exist, the model does not support `context`, or
            no turn has a label for any of the model's tasks.
    """
    tagger = resolve_tagger(model, context)
    transcripts = load_transcripts(data, options, list(tagger.tasks))
    split = _resolve_split(split, list_splits(transcripts))
    conversations = rename_labels(select_split(transcripts, split), tagger.model.manifest.label_names)
    conversations = replace_emotion_synonyms(conversations, tagger.tasks.get("emotion", ()))
    if not build_task_targets(conversations, tagger.tasks):
        raise build_missing_labels_error(transcripts, list(tagger.tasks), "Name a label column after the model's task.")
    predictions = tagger.predict_turns(conversations, context=context, progress=progress)
    scored_conversations, probabilities = predictions.conversations, predictions.probabilities
    task_targets = build_task_targets(scored_conversations, tagger.tasks)
    if not task_targets:
        raise InputError(
            "no labelled turn is in a language that the model supports.",
            location=format_source_names(transcripts),
            hint=f"Set {format_option('any_language')}, or select another model.",
        )
    _log_unsupported_labels(task_targets, tagger.tasks, format_source_names(transcripts))
    scores = score_predictions(scored_conversations, task_targets, probabilities)
    report = cast(EvaluationReport, {"split": split, "context": context or tagger.context, **scores})
    if split != "train" and (training_conversations := _load_training_conversations(transcripts)):
        is_duplicate = find_near_duplicates(conversations, training_conversations)
        report["near_copies"] = int(is_duplicate.sum())
        if not is_duplicate.all():
            turn_weights = np.repeat(~is_duplicate, [len(turns) for turns in conversations]).astype(np.int64)
            weights = {task: turn_weights[targets.turn_indices] for task, targets in task_targets.items()}
            report["without_near_copies"] = _summarize_scores(_build_predictions(task_targets, probabilities), weights)
    return report


def score_predictions(
    conversations: Sequence[Conversation],
    task_targets: Mapping[str, TaskTargets],
    probabilities: Mapping[str, FloatArray],
) -> ScoreReport:
    """Compute the metrics, intervals and baselines of each task in `task_targets`.

    Args:
        conversations: The evaluated conversations.
        task_targets: Their true labels.
        probabilities: For each task, an array of shape (turn_count, label_count) that covers all turns.
    """
    task_predictions = _build_predictions(task_targets, probabilities)
    groups = get_resampling_groups(conversations)
    resamples = _bootstrap_scores(task_predictions, task_targets, [len(turns) for turns in groups])
    task_baselines = score_baselines(conversations, task_targets)
    task_scores = {task: predictions.compute_scores() for task, predictions in task_predictions.items()}
    task_reports: dict[str, TaskReport] = {}
    for task, predictions in task_predictions.items():
        labeled_probabilities = probabilities[task][task_targets[task].turn_indices]
        task_reports[task] = {
            "turns": len(predictions.true_indices),
            **cast(MetricScores, task_scores[task]),
            "calibration_error": compute_calibration_error(labeled_probabilities, predictions.true_indices),
            "intervals": {
                metric: _compute_interval([resample["tasks"][task][metric] for resample in resamples])
                for metric in task_scores[task]
            },
            "baselines": task_baselines[task],
            "labels": predictions.compute_label_scores(),
            "confusion": predictions.compute_confusion_matrix().astype(int).tolist(),
        }
    return ScoreReport(
        conversations=len(conversations),
        turns=sum(map(len, conversations)),
        resampled="conversations" if groups is conversations else "stretches of turns",
        allacc=compute_allacc(task_scores.values()),
        allacc_interval=_compute_interval([resample["allacc"] for resample in resamples]),
        allacc_baselines=_compute_baseline_allaccs(task_baselines),
        tasks=task_reports,
    )


def score_baselines(
    conversations: Sequence[Conversation], task_targets: Mapping[str, TaskTargets]
) -> dict[str, dict[str, dict[str, float]]]:
    """Compute the metrics of the trivial baselines, keyed by task, then by baseline, then by metric."""
    has_question_mark = np.array(["?" in turn.text or "？" in turn.text for turns in conversations for turn in turns])
    return {
        task: _score_task_baselines(targets, has_question_mark[targets.turn_indices])
        for task, targets in task_targets.items()
    }


def _resolve_split(split: str | None, available_splits: Sequence[str]) -> str | None:
    """Return `split`, or else `test`, or else the last split. Return None for data without splits."""
    if not available_splits:
        return None
    return split or ("test" if "test" in available_splits else available_splits[-1])


def _log_unsupported_labels(task_targets: Mapping[str, TaskTargets], model_tasks: TaskLabels, location: str) -> None:
    """Log a warning for each task whose data has labels that the model cannot predict."""
    for task, targets in task_targets.items():
        if unsupported_labels := targets.labels[len(model_tasks[task]) :]:
            logger.warning(
                "%s: the model has no %s label %s. Turns with such a label count as errors.",
                location,
                task,
                format_quoted_list(unsupported_labels),
            )


def _build_predictions(
    task_targets: Mapping[str, TaskTargets], probabilities: Mapping[str, FloatArray]
) -> dict[str, TaskPredictions]:
    """Pair each task's labeled turns with their predictions."""
    return {
        task: targets.build_predictions(probabilities[task][targets.turn_indices])
        for task, targets in task_targets.items()
    }


def _summarize_scores(task_predictions: Mapping[str, TaskPredictions], weights: Mapping[str, IntArray]) -> ScoreSummary:
    """Compute ALLACC and each task's metrics, with a weight for each labeled turn of each task."""
    task_scores = {task: predictions.compute_scores(weights[task]) for task, predictions in task_predictions.items()}
    return ScoreSummary(allacc=compute_allacc(task_scores.values()), tasks=task_scores)


def _bootstrap_scores(
    task_predictions: Mapping[str, TaskPredictions], task_targets: Mapping[str, TaskTargets], group_sizes: list[int]
) -> list[ScoreSummary]:
    """Score bootstrap resamples of whole groups of turns, because the turns of a conversation are correlated."""
    rng = np.random.default_rng(0)
    group_count = len(group_sizes)
    turn_groups = np.repeat(np.arange(group_count), group_sizes)
    labeled_turn_groups = {task: turn_groups[targets.turn_indices] for task, targets in task_targets.items()}
    resamples: list[ScoreSummary] = []
    while len(resamples) < _RESAMPLE_COUNT:
        draw_counts = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        weights = {task: draw_counts[group_indices] for task, group_indices in labeled_turn_groups.items()}
        if all(task_weights.any() for task_weights in weights.values()):
            resamples.append(_summarize_scores(task_predictions, weights))
    return resamples


def _compute_interval(values: list[float]) -> list[float]:
    """Compute the 95% percentile interval of bootstrap `values`."""
    interval: list[float] = np.quantile(values, _INTERVAL_QUANTILES).tolist()
    return interval


def _score_task_baselines(targets: TaskTargets, has_question_mark: BoolArray) -> dict[str, dict[str, float]]:
    """Score the majority label, and the same with `question` for exactly the turns that have a question mark."""
    label_counts = np.bincount(targets.label_indices, minlength=len(targets.labels)).astype(np.float32)
    class_scores = np.tile(label_counts, (len(targets.label_indices), 1))
    baselines = {"majority": targets.build_predictions(class_scores).compute_scores()}
    for label_index, label in enumerate(targets.labels):
        if label.casefold() == "question":
            class_scores[:, label_index] = np.where(has_question_mark, np.inf, -np.inf)
            baselines["question_mark"] = targets.build_predictions(class_scores).compute_scores()
    return baselines


def _compute_baseline_allaccs(task_baselines: Mapping[str, Mapping[str, Mapping[str, float]]]) -> dict[str, float]:
    """Compute the ALLACC of each baseline, using `majority` for the tasks that the baseline does not apply to."""
    names = dict.fromkeys(name for baselines in task_baselines.values() for name in baselines)
    return {
        name: compute_allacc(baselines.get(name, baselines["majority"]) for baselines in task_baselines.values())
        for name in names
    }


def _load_training_conversations(transcripts: Sequence[Transcript]) -> list[Conversation]:
    """Return the data's training split, or else that of a `train.zip` in the directory of a zip, as in DailyDialog."""
    conversations = [turns for transcript in transcripts for turns in transcript.select_split("train")]
    for transcript in transcripts:
        path = Path(transcript.name)
        if not conversations and path.suffix.lower() == ".zip" and path.with_name("train.zip").is_file():
            conversations = load_transcripts(path.with_name("train.zip"))[0].select_split("train")
    return conversations
