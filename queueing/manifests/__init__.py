"""Turns users' bytes into validated values, with no I/O. docs/reference/manifests.md has what is accepted.

Whatever the input, only a `QueueingError` is raised. Nothing that affects admission is left out without a warning.
"""

from queueing.manifests.bundle import Bundle, read_bundle
from queueing.manifests.fields import Count, FreeForm, Int32, Labels, Name, Seconds, Text
from queueing.manifests.formats.documents import documents_in, read_documents, read_files, read_value
from queueing.manifests.formats.values import Document
from queueing.manifests.kinds.registry import KINDS, Kind
from queueing.manifests.selectors import read_label_selector, read_labels
from queueing.manifests.strict import Strict, read_model
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.short_form import ShortForm
from queueing.manifests.workloads.submissions import read_submission

__all__ = [
    "KINDS",
    "Bundle",
    "Companions",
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
