"""The fields of the view's requests, and the captions by which messages name their controls."""

from typing import Literal

from pydantic import Field

from readair.errors import OptionValue
from readair.web.schemas import AnalysisRequest

_CONTROL_CAPTIONS = {
    "text_column": "Text column",
    "speaker_column": "Speaker column",
    "role_column": "Role column",
    "conversation_column": "Conversation column",
    "order_column": "Order column",
    "customer": "Customers",
    "agent": "Agents",
    "date_order": "Date order",
    "format": "Format",
    "sheet": "Sheet",
    "encoding": "Encoding",
    "start": "From",
    "end": "To",
    "group_by": "Group by",
    "interval": "Period",
    "negative": "Negative labels",
}


class PageRequest(AnalysisRequest, frozen=True):
    """The state of the page's controls, and the part of the view to compute."""

    part: Literal["turns", "table", "summary", "report", "progress"] = "turns"
    output: Literal["json", "csv", "xlsx"] = "json"
    group_by: str | None = None
    job_id: str = Field("", max_length=64)
    corrections: dict[str, dict[str, str | None]] = Field({})
    # The file is a table that an earlier release of the page stored, and not one that the user has.
    is_migrated: bool = False


def format_control(name: str, value: OptionValue) -> str:
    """Format the Python parameter `name` as the page's control for it."""
    if name not in _CONTROL_CAPTIONS:
        return f"`{name}` (not available on this page)"
    return f"“{_CONTROL_CAPTIONS[name]}”" + ("" if value is None else f" ({value})")
