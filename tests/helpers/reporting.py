"""Conversations that already have predictions, for the tests of reports."""

import polars as pl

EMOTIONS_BY_CODE = {"n": "neutral", "a": "anger", "s": "sadness", "h": "happiness"}


def make_tagged_frame(**emotion_codes):
    """Build a conversation for each keyword, with one turn for each letter of `EMOTIONS_BY_CODE` in its value."""
    rows = []
    for title, codes in emotion_codes.items():
        for index, code in enumerate(codes):
            act = ("question", "inform")[index % 2]
            rows.append((title, "AB"[index % 2], f"{title} says {index}", EMOTIONS_BY_CODE[code], 0.9, act))
    columns = ["conversation", "speaker", "text", "pred_emotion", "prob_emotion", "pred_act"]
    return pl.DataFrame(rows, columns, orient="row")


def make_support_frame(*conversations, **columns):
    """Build tagged conversations numbered from 1. Each is a list of `(speaker, text, emotion code, act)` turns.

    The emotion and the act of a turn can be omitted, and are then neutral and inform. `columns` are appended.
    """
    rows = []
    for number, turns in enumerate(conversations, start=1):
        for turn in turns:
            speaker, text, code, act = (*turn, *("n", "inform")[len(turn) - 2 :])
            rows.append((str(number), speaker, text, EMOTIONS_BY_CODE.get(code), act))
    schema = dict.fromkeys(["conversation", "speaker", "text", "pred_emotion", "pred_act"], pl.String)
    return pl.DataFrame(rows, schema, orient="row").hstack([pl.Series(name, cells) for name, cells in columns.items()])


def make_team_frame(*tickets):
    """Build a conversation for each `(agent, date, emotion codes of the customer)`. Replies take a minute."""
    conversations, timestamps = [], []
    for agent, day, codes in tickets:
        turns = [turn for code in codes for turn in (("customer", f"Says {code}.", code), (agent, "It left."))]
        conversations.append(turns)
        timestamps += [f"{day} 09:{index:02}:00" for index in range(len(turns))]
    return make_support_frame(*conversations, timestamp=timestamps)


def get_ranking(result):
    """Return the title of each ranked conversation of a `Report`."""
    return [ranked["conversation"] for ranked in result.figures["attention"]["conversations"]]
