"""Writers of benchmark inputs in several formats, from turns with the columns `conversation`, `speaker` and `text`."""

import json
from pathlib import Path

import polars as pl


def write_whatsapp_chat(turns: pl.DataFrame, directory: Path) -> Path:
    """Write one WhatsApp export."""
    path = directory / "chat.txt"
    lines = (f"31/05/2024, 10:01 - {speaker}: {text}\n" for speaker, text in turns["speaker", "text"].rows())
    path.write_text("".join(lines), "utf-8")
    return path


def write_transcript_directory(turns: pl.DataFrame, directory: Path) -> Path:
    """Write a directory with one plain transcript for each conversation."""
    transcript_directory = directory / "chats"
    transcript_directory.mkdir()
    for index, conversation in enumerate(turns.partition_by("conversation")):
        lines = (f"{speaker}: {text}\n" for speaker, text in conversation["speaker", "text"].rows())
        (transcript_directory / f"{index}.txt").write_text("".join(lines), "utf-8")
    return transcript_directory


def write_zendesk_export(turns: pl.DataFrame, directory: Path) -> Path:
    """Write JSON Lines with one Zendesk ticket for each conversation."""
    path = directory / "tickets.jsonl"
    with path.open("w", encoding="utf-8") as stream:
        for index, conversation in enumerate(turns.partition_by("conversation"), start=1):
            comments = [
                {"author_id": speaker, "body": text, "public": True, "created_at": "2024-05-31T10:01:00Z"}
                for speaker, text in conversation["speaker", "text"].rows()
            ]
            print(json.dumps({"id": index, "comments": comments}), file=stream)
    return path
