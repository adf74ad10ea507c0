"""Turns users' bytes into validated values, with no I/O. docs/manifests.md describes what is accepted.

Whatever the input, only a `QueueingError` is raised. Nothing that affects admission is left out without a warning.
"""

from queueing.model.reading.bundle import Bundle, read_bundle
from queueing.model.reading.documents import documents_in, read_documents, read_files, read_value
from queueing.model.reading.fields import Count, FreeForm, Int32, Labels, Name, Seconds, Text
from queueing.model.reading.kinds import KINDS, Kind
from queueing.model.reading.selectors import read_label_selector, read_labels
from queueing.model.reading.short_form import ShortForm
from queueing.model.reading.strict import Strict, read_model
from queueing.model.reading.submissions import read_submission
from queueing.model.reading.values import Document

__all__ = [
    "KINDS",
    "Bundle",
    "Count",
    "Document",
    "FreeForm",
    "Int32",
    "Kind",
    "Labels",
    "Name",
    "Seconds",
    "ShortForm",
    "Strict",
    "Text",
    "documents_in",
    "read_bundle",
    "read_documents",
    "read_files",
    "read_label_selector",
    "read_labels",
    "read_model",
    "read_submission",
    "read_value",
]
