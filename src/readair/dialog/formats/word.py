"""Extract the text of a Word document, such as a transcript from Teams or Google Meet."""

import zipfile
from io import BytesIO

from readair.errors import InputError
from readair.io.sources import MAX_UNPACKED_BYTES, convert_zip_errors

_ZIP_SIGNATURE = b"PK\x03\x04"
_DOCUMENT_MEMBER = "word/document.xml"
# The elements that stand for whitespace. A paragraph's properties define tab stops with the same tag as a tab.
_SEPARATORS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


def extract_word_text(content: bytes, source_name: str) -> str | None:
    """Return the text of a docx file, with a line for each paragraph, or None if `content` is not one.

    Raises:
        InputError: If the document is corrupt, empty, or unpacks to more than `MAX_UNPACKED_BYTES`.
    """
    if not content.startswith(_ZIP_SIGNATURE) or _DOCUMENT_MEMBER.encode() not in content:
        return None
    from xml.etree import ElementTree

    parts = []
    with convert_zip_errors(source_name), zipfile.ZipFile(BytesIO(content)) as archive:
        if _DOCUMENT_MEMBER not in archive.namelist():
            return None
        if archive.getinfo(_DOCUMENT_MEMBER).file_size > MAX_UNPACKED_BYTES:
            raise InputError(f"the document unpacks to over {MAX_UNPACKED_BYTES:,} bytes.", location=source_name)
        try:
            for _, element in ElementTree.iterparse(archive.open(_DOCUMENT_MEMBER)):
                tag = element.tag.rpartition("}")[2]
                if tag == "t":
                    parts.append(element.text or "")
                elif tag in _SEPARATORS and not (tag == "tab" and element.attrib):
                    parts.append(_SEPARATORS[tag])
                element.clear()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(
                f"the Word document cannot be read ({error}).", location=source_name, hint="Download it again."
            ) from None
    text = "".join(parts)
    if not text.strip():
        raise InputError("the Word document has no text.", location=source_name)
    return text
