from docs import reference

import partwise


def test_the_reference_is_current():
    stored = reference.PAGE.read_text(encoding="utf-8")
    assert stored == reference.render(), "run `python docs/reference.py`"


def test_the_reference_has_every_top_level_name():
    page = reference.render()
    assert [name for name in partwise.__all__ if f"{name}`\n" not in page] == []
