"""A turn has the same output columns in a table and in a stream."""

import polars as pl
import pytest

from readair.dialog.predictions import build_prediction_fields


@pytest.mark.parametrize("by_label", [False, True], ids=["confidence", "all-probabilities"])
def test_build_prediction_fields_equals_row_of_tag_table(keyword_tagger, by_label):
    texts = ["awful indeed", "", "whether the lovely parcel came"]
    table = keyword_tagger.tag_table(pl.DataFrame({"text": texts}), probabilities=by_label).drop("text")
    for turn, row in zip(keyword_tagger.tag(texts), table.to_dicts(), strict=True):
        fields = build_prediction_fields(turn, keyword_tagger.tasks, by_label=by_label)
        assert list(fields.items()) == list(row.items())


@pytest.mark.parametrize(
    ("input_names", "output_name"),
    [
        pytest.param(["language"], "detected_language", id="same-name"),
        pytest.param(["Language"], "detected_language", id="other-case"),
        pytest.param(["language", "detected_language"], "detected_language_2", id="both-names"),
        pytest.param(["pred_topic", "language"], "detected_language", id="tagged-input"),
    ],
)
def test_tag_table_input_language_column_is_kept(keyword_tagger, input_names, output_name):
    frame = pl.DataFrame({"text": ["Where is it?"], **dict.fromkeys(input_names, ("en-GB",))})
    tagged = keyword_tagger.tag_table(frame)
    assert tagged.select(frame.columns).equals(frame)
    assert (tagged.columns[-1], tagged[output_name].item()) == (output_name, "en")


@pytest.mark.parametrize("user_columns", [{}, {"language": ["en-GB", None]}], ids=["detected", "user"])
def test_tag_table_own_output_gives_same_table(keyword_tagger, user_columns):
    tagged = keyword_tagger.tag_table(pl.DataFrame({"text": ["Where is it?", ""], **user_columns}))
    assert keyword_tagger.tag_table(tagged).equals(tagged)


def test_tag_table_language_column_in_one_of_several_inputs_is_kept(keyword_tagger):
    frames = [pl.DataFrame({"text": ["Hello"]}), pl.DataFrame({"text": ["Thanks"], "language": ["en-GB"]})]
    rows = keyword_tagger.tag_table(frames).select("language", "detected_language").rows()
    assert rows == [(None, "en"), ("en-GB", "en")]
