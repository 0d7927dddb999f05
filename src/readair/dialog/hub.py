"""Download of model files from the Hugging Face hub. Only a model named `hf://...` imports the hub's library."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Self

from readair.errors import InputError

# `Path`, which the CLI uses for its options, reduces the two slashes to one, or to a backslash on Windows.
_SCHEME_PATTERN = re.compile(r"hf:[/\\]+")
_NAME = r"\w(?:[\w.-]*\w)?"
_REFERENCE_PATTERN = re.compile(rf"(?P<repository>{_NAME}/{_NAME})(?:@(?P<revision>{_NAME}(?:/{_NAME})*))?/?", re.ASCII)
_TELEMETRY_LOCK = threading.RLock()


@dataclass(frozen=True)
class HubReference:
    """A model on the hub.

    Attributes:
        repository: `OWNER/NAME`.
        revision: A branch, tag or commit, or None for the default branch.
    """

    repository: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"hf://{self.repository}" + (f"@{self.revision}" if self.revision else "")

    @classmethod
    def parse(cls, model: str | PathLike[str]) -> Self | None:
        """Parse `hf://OWNER/NAME` or `hf://OWNER/NAME@REVISION`. Return None if `model` has no such scheme.

        Raises:
            InputError: `model` has the scheme, but another form.
        """
        text = fspath(model)
        if not (scheme := _SCHEME_PATTERN.match(text)):
            return None
        reference = text[scheme.end() :].replace("\\", "/")
        if not (match := _REFERENCE_PATTERN.fullmatch(reference)):
            raise InputError(f"model must be hf://OWNER/NAME or hf://OWNER/NAME@REVISION, got {f'hf://{reference}'!r}.")
        return cls(match["repository"], match["revision"])

    def download_file(self, name: str, commit: str | None = None) -> Path:
        """Download the file `name` into the hub's cache, unless it is there already.

        Args:
            name: The file's name in the repository.
            commit: Overrides `revision`, so that several files come from the same commit.

        Returns:
            The file, in a directory that is named after its commit.

        Raises:
            InputError: The repository, the revision or the file does not exist, access is denied, or the hub is
                unreachable and the file is not in the cache.
        """
        from huggingface_hub import errors, hf_hub_download

        try:
            with disable_hub_telemetry():
                return Path(hf_hub_download(self.repository, name, revision=commit or self.revision))
        except errors.GatedRepoError:
            message, hint = "the repository is gated.", "Request access on the hub, and set HF_TOKEN."
        except errors.RepositoryNotFoundError:
            message, hint = "no such repository.", "Check the name. For a private repository, set HF_TOKEN."
        except errors.RevisionNotFoundError:
            message, hint = f"no revision {self.revision or 'main'!r}.", "Pass a branch, a tag or a commit after the @."
        except errors.RemoteEntryNotFoundError:
            message = f"not a readair model: {name} is missing."
            hint = "Upload the files of a directory that `readair dialog train` wrote to the root of the repository."
        except errors.LocalEntryNotFoundError:
            message = f"the hub is unreachable, and {name} is not in the cache."
            hint = "Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE, or pass a local directory."
        except (OSError, ValueError, errors.HTTPError, errors.XetDownloadError) as error:  # type: ignore[attr-defined]
            message, hint = f"the download of {name} failed ({error}).", "Check the connection and the free disk space."
        raise InputError(message, location=self, hint=hint)


@contextmanager
def disable_hub_telemetry() -> Iterator[None]:
    """Disable the telemetry of huggingface_hub, which reads its environment variable only during its import."""
    from huggingface_hub import constants

    with _TELEMETRY_LOCK:
        was_disabled = constants.HF_HUB_DISABLE_TELEMETRY
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            yield
        finally:
            constants.HF_HUB_DISABLE_TELEMETRY = was_disabled
