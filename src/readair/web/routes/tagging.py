"""The handlers of `/v1/dialog/tag`, for one request and for a batch of concurrent requests."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from readair.dialog import TaggedTurn, Tagger
from readair.dialog.predictions import build_prediction_fields, select_language_column
from readair.errors import InputError
from readair.web import limits
from readair.web.log_capture import capture_log_messages, get_captured_messages
from readair.web.request_parsing import ParsedRequest
from readair.web.responses import build_json_response
from readair.web.schemas import TagRequest

type _TaggedConversations = Sequence[Sequence[TaggedTurn]]


class _TagInput(NamedTuple):
    """A valid request: its fields, and its turns with the additional keys that the response returns."""

    fields: TagRequest
    raw_conversations: list[list[dict[str, Any]]]


@dataclass(frozen=True)
class TaggingRoute:
    """The handlers that label conversations in JSON.

    Attributes:
        tagger: The model, which all worker threads share.
    """

    tagger: Tagger

    def tag_conversations(self, request: ParsedRequest) -> Response:
        """Label each turn of the conversations in a JSON body."""
        tag_input = _validate_request(request)
        return self._build_response(tag_input, self._tag_inputs([tag_input])[0])

    def tag_batch(self, requests: Sequence[ParsedRequest]) -> list[Response | None]:
        """Label several requests with one call of the tagger for each `context`.

        Returns:
            For each request, the response of `tag_conversations`, or None if that has an error or `messages`.
        """
        inputs_by_context: defaultdict[str | None, dict[int, _TagInput]] = defaultdict(dict)
        for index, request in enumerate(requests):
            with suppress(InputError, HTTPException):
                tag_input = _validate_request(request)
                inputs_by_context[tag_input.fields.context][index] = tag_input
        responses: dict[int, Response | None] = {}
        for inputs_by_index in inputs_by_context.values():
            with suppress(InputError):
                responses |= zip(inputs_by_index, self._respond_to_inputs(list(inputs_by_index.values())), strict=True)
        return [responses.get(index) for index in range(len(requests))]

    def _respond_to_inputs(self, inputs: Sequence[_TagInput]) -> list[Response | None]:
        """Return the response of each input of one context, or None for an input that can have caused a message."""
        with capture_log_messages():
            results = self._tag_inputs(inputs)
            has_messages = bool(get_captured_messages())
        needs_rerun = [has_messages and _has_unlabeled_text(result) for result in results]
        if has_messages and not any(needs_rerun):
            return [None] * len(inputs)
        return [
            None if is_rerun else self._build_response(tag_input, result)
            for tag_input, result, is_rerun in zip(inputs, results, needs_rerun, strict=True)
        ]

    def _tag_inputs(self, inputs: Sequence[_TagInput]) -> list[_TaggedConversations]:
        """Label the conversations of `inputs`, which have the same context, and return those of each input."""
        conversations = [turns for tag_input in inputs for turns in tag_input.raw_conversations]
        tagged_conversations = iter(self.tagger.tag_many(conversations, context=inputs[0].fields.context))
        return [list(islice(tagged_conversations, len(tag_input.raw_conversations))) for tag_input in inputs]

    def _build_response(self, tag_input: _TagInput, tagged_conversations: _TaggedConversations) -> Response:
        """Respond with the request's turns and their predictions."""
        tasks = self.tagger.tasks
        by_label = tag_input.fields.probabilities
        language_column = select_language_column(
            {key for turns in tag_input.raw_conversations for turn in turns for key in turn}
        )
        conversations = [
            [
                raw_turn
                | build_prediction_fields(tagged_turn, tasks, by_label=by_label, language_column=language_column)
                for raw_turn, tagged_turn in zip(raw_turns, tagged_turns, strict=True)
            ]
            for raw_turns, tagged_turns in zip(tag_input.raw_conversations, tagged_conversations, strict=True)
        ]
        return build_json_response({"conversations": conversations})


def _validate_request(request: ParsedRequest) -> _TagInput:
    """Enforce the turn limit, and validate the fields."""
    if request.files:
        raise InputError("This route accepts only JSON.", hint="Upload files to /v1/dialog/tag-file.")
    raw_conversations = request.values.get("conversations", [])
    limits.enforce_limit(_count_raw_turns(raw_conversations), limits.MAX_TURNS, "turns")
    return _TagInput(request.validate_fields(TagRequest), raw_conversations)


def _count_raw_turns(conversations: object) -> int:
    """Count turns before validation, which creates an object for each. An empty conversation counts as one turn."""
    if not isinstance(conversations, list):
        return 0
    return sum(max(len(turns), 1) for turns in conversations if isinstance(turns, list))


def _has_unlabeled_text(conversations: _TaggedConversations) -> bool:
    """Return whether a turn with text got no labels, which is what the tagger's warnings report."""
    return any(turn.text and not turn.labels for turn in chain.from_iterable(conversations))
