"""The windows that a model trains on."""

from readair.dialog.types import Turn


def test_training_window_tokens_shortens_windows_without_dividing_turns(make_model):
    conversation = [Turn("A", "plain " * word_count) for word_count in (6, 6, 6, 6, 50, 6)]
    model, _ = make_model(architecture="turn", training_window_tokens=24)
    windows = list(next(model.batch_builder.iter_training_windows([conversation], "past")))
    scored_turns = [[window.segments[index].turn_index for index in window.scored_indices] for window in windows]
    assert scored_turns == [[0, 1, 2], [3], [4], [5]]
