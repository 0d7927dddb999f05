"""Text transcripts: the layouts in `LINE_LAYOUTS`, `Name: text` lines, or one message on each line.

These files follow no specification, so no library parses them.
"""

from collections.abc import Iterator

import polars as pl

from readair.dialog.formats.base import Confidence, ParsedTurn, TurnFormatReader
from readair.dialog.formats.columns import find_column
from readair.dialog.formats.cues import CUE_START_KEY
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.table import has_table_header
from readair.dialog.formats.text_parsing import MESSAGE_TIME_KEY, detect_line_layout, parse_text_turns
from readair.dialog.formats.transcript import SourceDescription
from readair.io.readers import TABLE_SUFFIXES


class PlainReader(TurnFormatReader):
    """Reads text transcripts, and any text that no other reader recognizes."""

    name = "plain"
    suffixes = (".txt", ".docx")
    is_batchable = True

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by whether its headings name speakers. Accept any other text with the lowest confidence."""
        if source.is_json or source.suffix in TABLE_SUFFIXES:
            return Confidence.FALLBACK
        layout = detect_line_layout(source.text)
        is_match = layout is not None and layout.has_names and not has_table_header(source)
        return Confidence.CONTENT if is_match else Confidence.FALLBACK

    def describe_source(self, source: TextSource) -> SourceDescription:
        """Describe `source` with the name of its layout."""
        layout = detect_line_layout(source.text)
        return SourceDescription(self.name, layout=layout.name if layout else None)

    def get_timestamps(self, frame: pl.DataFrame) -> pl.Series | None:
        """Return the times of a chat's messages, or the start times of speech."""
        return find_column(frame, (MESSAGE_TIME_KEY, CUE_START_KEY))

    def iter_turns(self, source: TextSource) -> Iterator[ParsedTurn]:
        """Parse the lines in the layout that most of the leading lines have."""
        return parse_text_turns(source.text, source.skipped_counts)
