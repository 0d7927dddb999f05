"""The definition of `priority`: how dissatisfied a conversation's customer is, from 0 to 1.

`Polarity` converts a turn's label probabilities to a negativity and a positivity. `PriorityAccumulator` combines those
of the customer's turns in constant memory. Summaries of files use both directly, and live conversations use them
through `PriorityTracker`, so they give the same values. `benchmarks/priority.py` measures the effect of the constants.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from math import isnan
from typing import Any, Self

import numpy as np

from readair.array_types import FloatArray
from readair.dialog.labels import MILD_NEGATIVE_SEVERITIES, NEGATIVE_LABELS, POSITIVE_LABELS
from readair.dialog.roles import Role
from readair.dialog.types import TaskLabels
from readair.errors import InputError, format_option, format_quoted_list

# A calm report of a fault has negative sentiment too, so the other tasks, which detect anger, get more weight.
_SENTIMENT_TASK_WEIGHT = 0.35
_OTHER_TASK_WEIGHT = 0.65
# The factor by which a turn's weight falls with each later turn of the customer.
_TURN_DECAY = 0.8
# The weight of the most negative turn against the weighted mean. The peak does not decay, so no sign-off erases it.
_PEAK_WEIGHT = 0.35
# The priority of a neutral conversation. It is above 0, so that a pleased customer ranks below a neutral one.
_NEUTRAL_PRIORITY = 0.1
_MAX_POSITIVITY_DISCOUNT = 0.5


def select_negative_labels(tasks: TaskLabels, names: Sequence[str] | None) -> dict[str, list[str]]:
    """Return the negative labels of each task that has any.

    Args:
        tasks: The labels of each task.
        names: The negative labels, each as `label` (of any task) or `task=label`, ignoring case. None selects
            `NEGATIVE_LABELS`.

    Raises:
        InputError: One of `names` matches no label.
    """
    requested_names = NEGATIVE_LABELS if names is None else {name.strip().casefold() for name in names}
    unmatched_names = set(requested_names)
    negative_labels: dict[str, list[str]] = {}
    for task, labels in tasks.items():
        for label in labels:
            label_names = {label.casefold(), f"{task}={label}".casefold()}
            if label_names & requested_names:
                negative_labels.setdefault(task, []).append(label)
                unmatched_names -= label_names
    if names and unmatched_names:
        all_labels = list(dict.fromkeys(label for labels in tasks.values() for label in labels))
        raise InputError(
            f"No turn has the label {format_quoted_list(sorted(unmatched_names))}.",
            hint=f"Set {format_option('negative')} to labels among {format_quoted_list(all_labels)}.",
        )
    return negative_labels


class Polarity:
    """The negative and positive labels of a set of tasks, and the turn scores that follow from them.

    Args:
        tasks: The labels of each task.
        negative: The negative labels, as for `select_negative_labels`. Each counts in full. By default, common negative
            labels are selected, and those that are seldom aimed at the service, such as fear, count in part.

    Attributes:
        negative_labels: The negative labels of each task that has any. Other tasks do not affect the scores.

    Raises:
        InputError: One of `negative` matches no label.
    """

    def __init__(self, tasks: TaskLabels, negative: Sequence[str] | None = None) -> None:
        """Build each task's matrix of shape (label_count, 3): severity, is positive, is negative."""
        self.negative_labels = select_negative_labels(tasks, negative)
        severities = MILD_NEGATIVE_SEVERITIES if negative is None else {}
        self._matrices: dict[str, FloatArray] = {}
        self._weights: dict[str, float] = {}
        self._sentiment_tasks: list[str] = []
        for task, negative_labels in self.negative_labels.items():
            self._matrices[task] = np.array(
                [
                    (severities.get(label.casefold(), 1), 0, 1)
                    if label in negative_labels
                    else (0, label.casefold() in POSITIVE_LABELS, 0)
                    for label in tasks[task]
                ],
                np.float64,
            )
            is_sentiment = "negative" in map(str.casefold, negative_labels)
            self._weights[task] = _SENTIMENT_TASK_WEIGHT if is_sentiment else _OTHER_TASK_WEIGHT
            if is_sentiment:
                self._sentiment_tasks.append(task)

    @property
    def has_positive_labels(self) -> bool:
        """Whether `compute_sentiment` can exceed 0."""
        return any(self._matrices[task][:, 1].any() for task in self._sentiment_tasks or self._matrices)

    def score_turns(self, probabilities: Mapping[str, FloatArray], turn_count: int) -> tuple[FloatArray, FloatArray]:
        """Compute the negativity and the positivity of each turn, from 0 to 1.

        Args:
            probabilities: For each task, an array of shape (turn_count, label_count). A row is NaN if the turn has no
                label for that task.
            turn_count: The number of turns.

        Returns:
            Two arrays of shape (turn_count,). They are NaN for a turn with no label for any task of `negative_labels`.
        """
        scores = self._average_tasks(probabilities, self._matrices, turn_count)
        return scores[:, 0], scores[:, 1]

    def compute_sentiment(self, probabilities: Mapping[str, FloatArray], turn_count: int) -> FloatArray:
        """Compute P(positive) - P(negative) for each turn, from the sentiment task, or else from the other tasks.

        The arguments and the NaN values are those of `score_turns`.
        """
        scores = self._average_tasks(probabilities, self._matrices, turn_count)
        sentiment_scores = self._average_tasks(probabilities, self._sentiment_tasks, turn_count)
        scores = np.where(np.isnan(sentiment_scores), scores, sentiment_scores)
        return scores[:, 1] - scores[:, 2]

    def _average_tasks(
        self, probabilities: Mapping[str, FloatArray], tasks: Iterable[str], turn_count: int
    ) -> FloatArray:
        """Average the scores of the `tasks` for which each turn has a label. The shape is (turn_count, 3)."""
        totals = np.zeros((turn_count, 3))
        weights = np.zeros((turn_count, 1))
        for task in tasks:
            scores = probabilities[task] @ self._matrices[task]
            is_labeled = ~np.isnan(scores[:, :1])
            totals += self._weights[task] * np.where(is_labeled, scores, 0)
            weights += self._weights[task] * is_labeled
        return np.minimum(totals / np.where(weights > 0, weights, np.nan), 1)


@dataclass(slots=True)
class PriorityAccumulator:
    """The priority of a sequence of turns.

    Attributes:
        weight: The sum of the turns' weights.
        negativity: The weighted mean of their negativity.
        positivity: The weighted mean of their positivity.
        peak: Their highest negativity.
    """

    weight: float = 0.0
    negativity: float = 0.0
    positivity: float = 0.0
    peak: float = 0.0

    def add_scores(self, negativity: float, positivity: float) -> None:
        """Append a turn with the scores of `Polarity.score_turns`. A turn whose scores are NaN is ignored."""
        if isnan(negativity):
            return
        # A negative turn weighs up to twice as much, so that short answers such as an order number dilute it less.
        turn_weight = 1 + negativity
        self.weight = _TURN_DECAY * self.weight + turn_weight
        self.negativity += (negativity - self.negativity) * turn_weight / self.weight
        self.positivity += (positivity - self.positivity) * turn_weight / self.weight
        self.peak = max(self.peak, negativity)

    @property
    def priority(self) -> float | None:
        """The priority from 0 to 1, or None before the first turn with scores."""
        if not self.weight:
            return None
        negativity = _PEAK_WEIGHT * self.peak + (1 - _PEAK_WEIGHT) * self.negativity
        discount = _MAX_POSITIVITY_DISCOUNT * self.positivity
        return (_NEUTRAL_PRIORITY + (1 - _NEUTRAL_PRIORITY) * negativity) * (1 - discount)

    @classmethod
    def from_state(cls, state: object) -> Self:
        """Restore an accumulator from the result of `dataclasses.asdict`, or raise `InputError`."""
        names = [field.name for field in fields(cls)]
        if not isinstance(state, Mapping) or set(state) != set(names):
            raise InputError(f"a priority accumulator must be an object with the keys {format_quoted_list(names)}.")
        for name, value in state.items():
            maximum = 2 / (1 - _TURN_DECAY) if name == "weight" else 1
            # The tolerance is for rounding errors.
            if type(value) not in (int, float) or not -1e-9 <= value <= maximum + 1e-9:
                raise InputError(f"the priority's {name} must be a number from 0 to {maximum:g}, got {value!r:.40}.")
        return cls(**state)


class PriorityTracker:
    """The rolling priority of one conversation, whose turns arrive one at a time.

    The turns of customers count. Until a customer has spoken, the turns of speakers without a role count instead.
    This is the rule that `readair.dialog.reporting.role_assignment` applies to a whole conversation.

    Args:
        tasks: The labels of each task.
        negative: The negative labels, as for `Polarity`.

    Raises:
        InputError: One of `negative` matches no label.
    """

    def __init__(self, tasks: TaskLabels, negative: Sequence[str] | None = None) -> None:
        """Start with no turns."""
        self._tasks = tasks
        self._polarity = Polarity(tasks, negative)
        self._accumulator = PriorityAccumulator()
        self._has_customer = False

    @property
    def priority(self) -> float | None:
        """The priority from 0 to 1. None until a turn that counts has labels, and if no label is negative."""
        return self._accumulator.priority

    def add_turn(self, probabilities: Mapping[str, Mapping[str, float]], role: Role | None) -> None:
        """Append a turn.

        Args:
            probabilities: `TaggedTurn.probabilities`, which is empty for a turn without labels.
            role: The speaker's role, such as the result of `readair.dialog.roles.find_speaker_role`.
        """
        if role == "customer" and not self._has_customer:
            self._has_customer = True
            self._accumulator = PriorityAccumulator()
        if role != ("customer" if self._has_customer else None):
            return
        rows = {
            task: np.array([[probabilities.get(task, {}).get(label, np.nan) for label in self._tasks[task]]])
            for task in self._polarity.negative_labels
        }
        negativity, positivity = self._polarity.score_turns(rows, 1)
        self._accumulator.add_scores(negativity.item(), positivity.item())

    def get_state(self) -> dict[str, Any]:
        """Return the state as a dictionary that `json.dumps` accepts. Its size is constant, and it holds no text."""
        return {"has_customer": self._has_customer, "accumulator": asdict(self._accumulator)}

    def set_state(self, state: object) -> None:
        """Replace the state with a result of `get_state`, from a tracker with the same arguments.

        Raises:
            InputError: `state` has other keys, types or ranges. The tracker is unchanged.
        """
        if not isinstance(state, Mapping) or not isinstance(state.get("has_customer"), bool):
            raise InputError("the priority's state must be an object with the keys 'has_customer' and 'accumulator'.")
        self._accumulator = PriorityAccumulator.from_state(state.get("accumulator"))
        self._has_customer = state["has_customer"]
