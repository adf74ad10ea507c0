import re
from pathlib import Path

from queueing.manifests import KINDS, ShortForm, read_bundle, read_documents, read_submission, read_value

PAGE = (Path(__file__).parents[2] / "docs/reference/manifests.md").read_text(encoding="utf-8")


def test_the_examples_read_without_warnings():
    manifests, short_form, job = (block.encode() for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    bundle = read_bundle(read_documents(manifests))
    assert (len(bundle.manifests), bundle.warnings) == (3, [])
    assert [read_submission(read_value(each)).warnings for each in (short_form, job)] == [(), ()]


def test_every_kind_and_every_field_of_the_short_form_is_described():
    names = [*KINDS, *(f"`{field.alias}`" for field in ShortForm.model_fields.values())]
    assert [name for name in names if name not in PAGE] == []
