"""Find the columns of a conversation table by name, and normalize their values."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

import polars as pl

from readair.dialog.formats.transcript import ReadOptions
from readair.io.conversion import cast_to_text
from readair.io.headers import HeaderPredicate, normalize_column_name

type ColumnRole = Literal["text", "speaker", "role", "conversation", "turn_number", "timestamp"]

DEFAULT_TASKS = ("emotion", "act", "sentiment")

_TRANSLATED_ROLE_NAMES = ("rolle", "rol", "papel", "rôle", "ruolo", "роль", "角色", "役割")
_TRANSLATED_DATE_NAMES = ("datum", "fecha", "дата", "日期", "日付")

# In order of preference.
COLUMN_ALIASES: dict[ColumnRole, tuple[str, ...]] = {
    "text": (
        "text", "utterance", "message", "content", "body", "sentence", "message_text", "message_body", "comment",
        "transcript", "文本", "内容", "消息", "comment_body", "comment_text", "message_content", "body_text",
        "text_body", "plain_body", "plain_text", "utterance_text", "chat_message", "msg", "email_body", "body_html",
        "html_body", "chat_transcript", "call_transcript", "transcript_text", "transcription", "conversation_text",
        "nachricht", "mensaje", "mensagem", "texto", "texte", "messaggio", "testo", "сообщение", "текст", "內容",
        "訊息", "メッセージ", "本文",
    ),
    "speaker": (
        "speaker", "speaker_id", "speaker_name", "author", "sender", "from", "role", "user", "participant",
        "author_id", "user_id", "username", "sender_name", "name", "说话人", "发言人", "speaker_idx",
        "speaker_index", "speaker_label", "author_name", "comment_author", "created_by", "created_by_name", "sent_by",
        "posted_by", "from_name", "user_name", "participant_name", "display_name", "sender_id", "author_email",
        "sender_email", "from_address", "agent/customer", "customer/agent", "speaker_role", "author_role",
        "sender_role", "participant_role", "author_type", "sender_type", "speaker_type", "user_type",
        "absender", "sprecher", "autor", "remitente", "remetente", "auteur", "expéditeur", "autore", "mittente",
        "автор", "отправитель", "发送者", "發送者", "說話人", "發言人", "話者", "送信者", *_TRANSLATED_ROLE_NAMES,
    ),
    "role": (
        "role", "speaker_role", "author_role", "sender_role", "participant_role", "user_role", "author_type",
        "sender_type", "speaker_type", "participant_type", "user_type", "agent/customer", "customer/agent",
        *_TRANSLATED_ROLE_NAMES,
    ),
    "conversation": (
        "conversation_id", "conversation", "dialogue_id", "dialogue", "dialog_id", "dialog", "conv_id", "conv",
        "chat_id", "thread_id", "ticket_id", "session_id", "call_id", "case_id", "meeting_id", "scene_id", "chat",
        "thread", "ticket", "session", "会话", "对话", "ticket_#", "ticket_number", "ticket_no", "ticket_no.", "case_#",
        "case_number", "case_no", "case_no.", "conversation_#", "conversation_number", "chat_#", "chat_number",
        "incident_id", "incident_number", "issue_key", "interaction_id", "transcript_id", "gespräch", "konversation",
        "ticketnummer", "conversación", "conversa", "protocolo", "conversazione", "диалог", "会话_id", "會話", "對話",
        "会話", "会話_id",
    ),
    "turn_number": (
        "turn", "turn_id", "turn_number", "turn_no", "turn_index", "turn_idx", "utterance_id", "utterance_index",
        "utterance_idx", "message_index", "message_number", "seq", "sequence",
    ),
    "timestamp": (
        "timestamp", "created_at", "sent_at", "datetime", "time", "start_time", "start", "ts", "date", "时间",
        "created_date", "created_time", "created_on", "date_created", "created", "sent_date", "sent_time", "date_sent",
        "date/time", "message_time", "message_date", "comment_date", "posted_at", "zeitstempel", "uhrzeit", "zeit",
        "fecha_y_hora", "data_e_hora", "data_hora", "data/hora", "hora", "horodatage", "heure", "время", "時間", "日時",
        *_TRANSLATED_DATE_NAMES,
    ),
}  # fmt: skip
PROMPT_ALIASES = (
    "user_message", "user_input", "user_query", "user_prompt", "user_question", "user_utterance", "user_text",
    "customer_message", "customer_query", "customer_question", "customer_text", "human_message", "prompt", "question",
    "query", "instruction", "input", "request", "message", "user", "human", "customer",
)  # fmt: skip
RESPONSE_ALIASES = (
    "bot_response", "bot_message", "bot_reply", "bot_answer", "bot_text", "chatbot_response", "assistant_response",
    "assistant_message", "assistant_reply", "agent_response", "agent_message", "agent_reply", "agent_text",
    "support_response", "ai_response", "model_response", "model_output", "response", "completion", "answer", "reply",
    "output", "assistant", "bot",
)  # fmt: skip

_PREDICTION_COLUMN_PATTERN = re.compile(r"(?is)pred[_ ](.+)")


def build_column_key(name: str) -> str:
    """Normalize a column name for comparison. Symbols are kept, so that `Message #` is not the text column."""
    return normalize_column_name(name, keep_symbols=True)


def build_header_predicate(options: ReadOptions) -> HeaderPredicate:
    """Build the test of whether a row is the header: its cells name the text column, or a prompt and a response."""
    if options.text_column:
        text_key = build_column_key(options.text_column)
        return lambda cells: text_key in map(build_column_key, cells)
    return _has_text_names


def _has_text_names(cells: Sequence[str]) -> bool:
    """Return whether `cells` have a usual name for the text column, or for both a prompt and a response."""
    keys = set(map(build_column_key, cells))
    has_text, has_prompt, has_response = (
        not keys.isdisjoint(_build_column_keys(names))
        for names in (COLUMN_ALIASES["text"], PROMPT_ALIASES, RESPONSE_ALIASES)
    )
    return has_text or (has_prompt and has_response)


@cache
def _build_column_keys(names: tuple[str, ...]) -> frozenset[str]:
    """Apply `build_column_key` to a constant list of names."""
    return frozenset(map(build_column_key, names))


def find_text_columns(frame: pl.DataFrame) -> list[str]:
    """Find the names of all columns that have a usual name for the text."""
    return [name for name in frame.columns if build_column_key(name) in _build_column_keys(COLUMN_ALIASES["text"])]


def find_column(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series | None:
    """Find the column for the first of `names` that `frame` has, preferring an exact match to an equal key."""
    column_names = frame.columns
    names_by_key = {build_column_key(name): name for name in reversed(column_names)}
    for name in names:
        column_name = name if name in column_names else names_by_key.get(build_column_key(name))
        if column_name is not None:
            return frame[column_name]
    return None


def find_timestamps(frame: pl.DataFrame) -> pl.Series | None:
    """Find the timestamp column. Times of day are prefixed with the `date` column, if there is one."""
    if {"annotation_id", "annotator"}.issubset(frame.columns):
        frame = frame.drop("created_at", strict=False)  # In Label Studio's export, it is the time of the annotation.
    timestamps = find_column(frame, COLUMN_ALIASES["timestamp"])
    dates = find_column(frame, ["date", *_TRANSLATED_DATE_NAMES])
    if dates is None and find_column(frame, ["hora"]) is not None:
        dates = find_column(frame, ["data"])  # In an English table, `data` is not a date.
    if timestamps is None or dates is None or dates.name == timestamps.name:
        return timestamps
    time_texts = cast_to_text(timestamps)
    if not time_texts.str.contains(r"^\d+:").all():
        return timestamps
    return (cast_to_text(dates) + " " + time_texts).alias(timestamps.name)


def find_predicted_tasks(frame: pl.DataFrame) -> list[str]:
    """Find the tasks for which `frame` has a `pred_<task>` column."""
    matches = (_PREDICTION_COLUMN_PATTERN.fullmatch(name.strip()) for name in frame.columns)
    return [match[1] for match in matches if match]


def parse_labels(frame: pl.DataFrame, name: str) -> pl.Series | None:
    """Return the normalized labels in the column `name`, or None if `frame` has no such column."""
    column = find_column(frame, [name])
    return None if column is None else normalize_identifiers(column)


def parse_conversation_ids(columns: Sequence[pl.Series]) -> pl.Series | None:
    """Join `columns` into one conversation ID for each row. Return None if all of them are empty."""
    parts = [_fill_missing_ids(normalize_identifiers(column)) for column in columns if column.count()]
    return pl.select(pl.concat_str(parts, separator=" / ")).to_series() if parts else None


def normalize_identifiers(column: pl.Series) -> pl.Series:
    """Convert speakers, labels or IDs to trimmed NFC strings, with null for an empty cell.

    `3.0` becomes `3`, because pandas stores an integer column with missing values as floats.
    """
    trimmed = pl.first().str.strip_chars().str.normalize("NFC")
    normalized = trimmed.str.replace(r"^(-?\d+)\.0$", "$1").replace("", None)
    return convert_to_strings(column).to_frame().select(normalized).to_series()


def normalize_speakers(column: pl.Series) -> pl.Series:
    """Apply `normalize_identifiers`, and replace each run of whitespace, such as a no-break space, with one space."""
    return normalize_identifiers(column).str.replace_all(r"\s{2,}|[^\S ]", " ")


def convert_to_strings(column: pl.Series) -> pl.Series:
    """Cast `column` to strings, with null for NaN."""
    return cast_to_text(column.fill_nan(None) if column.dtype.is_float() else column)


def _fill_missing_ids(conversation_ids: pl.Series) -> pl.Series:
    """Give an ID to each row that has none."""
    if conversation_ids.has_nulls() and conversation_ids.drop_nulls().is_unique().all():
        # Merged cells are saved with the ID on the conversation's first row only.
        conversation_ids = conversation_ids.forward_fill()
    if not conversation_ids.has_nulls():
        return conversation_ids
    row_ids = pl.format("(row {})", pl.int_range(1, len(conversation_ids) + 1))
    return pl.select(pl.coalesce(conversation_ids, row_ids)).to_series()
