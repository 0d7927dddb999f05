"""Tests for the definition of a conversation's priority."""

import json

import numpy as np
import pytest

from readair.dialog.priority import Polarity, PriorityTracker
from readair.errors import InputError

TASKS = {
    "emotion": ["neutral", "anger", "fear", "happiness"],
    "act": ["inform", "question"],
    "sentiment": ["neutral", "negative", "positive"],
}


def build_probabilities(emotion, sentiment, confidence=0.9):
    """Build `TaggedTurn.probabilities` in which the given labels have the probability `confidence`."""
    labels = {"emotion": emotion, "act": "inform", "sentiment": sentiment}
    return {
        task: {name: confidence if name == labels[task] else (1 - confidence) / (len(names) - 1) for name in names}
        for task, names in TASKS.items()
    }


ANGRY = build_probabilities("anger", "negative")
WORRIED = build_probabilities("fear", "negative")
CALM_COMPLAINT = build_probabilities("neutral", "negative")
NEUTRAL = build_probabilities("neutral", "neutral")
PLEASED = build_probabilities("happiness", "positive")


def compute_priority(*turns, negative=None):
    """Return the priority of a customer's turns."""
    tracker = PriorityTracker(TASKS, negative)
    for probabilities in turns:
        tracker.add_turn(probabilities, "customer")
    return tracker.priority


def test_priority_single_turns_are_ordered_by_dissatisfaction():
    priorities = [compute_priority(turn) for turn in (PLEASED, NEUTRAL, CALM_COMPLAINT, WORRIED, ANGRY)]
    assert priorities == sorted(set(priorities))
    assert 0 < priorities[0] < priorities[-1] < 1


def test_priority_late_anger_exceeds_early_anger():
    assert compute_priority(NEUTRAL, NEUTRAL, ANGRY) > compute_priority(ANGRY, NEUTRAL, NEUTRAL)


def test_priority_sustained_anger_exceeds_one_angry_turn():
    assert compute_priority(ANGRY, ANGRY, ANGRY) > compute_priority(NEUTRAL, NEUTRAL, ANGRY)


def test_priority_polite_sign_off_keeps_anger_above_calm_complaint():
    assert compute_priority(ANGRY, ANGRY, NEUTRAL, PLEASED) > compute_priority(CALM_COMPLAINT, NEUTRAL)


@pytest.mark.parametrize("turn", [NEUTRAL, ANGRY], ids=["neutral", "angry"])
def test_priority_repeated_turn_does_not_grow_with_length(turn):
    assert compute_priority(*[turn] * 200) == pytest.approx(compute_priority(turn))


def test_priority_very_angry_conversations_do_not_tie():
    angrier = build_probabilities("anger", "negative", 0.99)
    assert compute_priority(*[angrier] * 50) > compute_priority(*[ANGRY] * 50) + 0.01


def test_priority_turn_without_labels_is_ignored():
    assert compute_priority({}) is None
    assert compute_priority(ANGRY, {}) == compute_priority(ANGRY)


def test_priority_named_negative_label_replaces_defaults():
    assert compute_priority(WORRIED, negative=["fear"]) > 0.8 > 0.2 > compute_priority(ANGRY, negative=["fear"])


def test_priority_no_negative_label_is_none():
    tracker = PriorityTracker({"act": TASKS["act"]})
    tracker.add_turn(ANGRY, "customer")
    assert tracker.priority is None


@pytest.mark.parametrize(
    ("roles", "counted_turns"),
    [
        (("agent", "customer", "bot"), [NEUTRAL]),
        ((None, "customer", None), [NEUTRAL]),
        ((None, "agent", None), [ANGRY, WORRIED]),
        ((None, None, None), [ANGRY, NEUTRAL, WORRIED]),
    ],
    ids=["all-known", "customer-known", "agent-known", "no-roles"],
)
def test_tracker_roles_select_counted_turns(roles, counted_turns):
    tracker = PriorityTracker(TASKS)
    for probabilities, role in zip((ANGRY, NEUTRAL, WORRIED), roles, strict=True):
        tracker.add_turn(probabilities, role)
    assert tracker.priority == compute_priority(*counted_turns)


def test_tracker_state_restored_from_json_continues_identically():
    tracker, restored_tracker = PriorityTracker(TASKS), PriorityTracker(TASKS)
    tracker.add_turn(ANGRY, "customer")
    restored_tracker.set_state(json.loads(json.dumps(tracker.get_state())))
    restored_tracker.add_turn(PLEASED, None)
    restored_tracker.add_turn(NEUTRAL, "customer")
    assert restored_tracker.priority == compute_priority(ANGRY, NEUTRAL)


@pytest.mark.parametrize("peak", [2, -1, float("nan"), "0.5", None, True])
def test_tracker_state_with_invalid_number_raises(peak):
    state = PriorityTracker(TASKS).get_state()
    state["accumulator"]["peak"] = peak
    with pytest.raises(InputError, match="peak must be a number from 0 to 1"):
        PriorityTracker(TASKS).set_state(state)


@pytest.mark.parametrize("state", [None, {}, {"has_customer": True, "accumulator": {}}], ids=str)
def test_tracker_state_with_missing_keys_raises(state):
    with pytest.raises(InputError, match="must be an object with the keys"):
        PriorityTracker(TASKS).set_state(state)


def test_compute_sentiment_unlabelled_sentiment_falls_back_to_emotion():
    probabilities = {
        "emotion": np.array([[0, 1, 0, 0], [0, 0, 0.8, 0.2], [np.nan] * 4]),
        "sentiment": np.array([[0.2, 0.1, 0.7], [np.nan] * 3, [np.nan] * 3]),
    }
    np.testing.assert_allclose(Polarity(TASKS).compute_sentiment(probabilities, 3), [0.6, -0.6, np.nan])
