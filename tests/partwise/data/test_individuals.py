import io

import pytest
from tests import arena

from partwise.data import Dataset, export_dataset, load_dataset

DEEPLABCUT = """scorer,s,s,s,s,s,s,s,s
individuals,male,male,male,male,female,female,female,female
bodyparts,head,head,tail,tail,head,head,tail,tail
coords,x,y,x,y,x,y,x,y
a.jpg,10,10,40,40,100,100,140,140
"""
CVAT = """<annotations><version>1.1</version><image name="a.jpg" width="256" height="192">
<box label="fly" xtl="5" ytl="5" xbr="45" ybr="45"><attribute name="Name">male</attribute></box>
<skeleton label="fly"><attribute name="individual">female</attribute>
<points label="head" points="100,100"/><points label="tail" points="140,140"/></skeleton>
<box label="fly" xtl="95" ytl="95" xbr="145" ybr="145">
<attribute name="individual">__undefined__</attribute></box>
</image></annotations>"""


@pytest.mark.parametrize(("name", "text"), [("CollectedData.csv", DEEPLABCUT), ("a.xml", CVAT)])
@pytest.mark.parametrize("second", ["female", "ماده\u200cها"])  # with a joiner, which doesn't print
def test_individuals_are_read_and_survive_an_export(name, text, second, tmp_path):
    (tmp_path / "a.jpg").write_bytes(arena.photo([], []).read())
    (tmp_path / name).write_text(text.replace("female", second), "utf-8")
    dataset = load_dataset(tmp_path)
    export_dataset(Dataset(dataset.classes, dataset.photos), "coco", archive := io.BytesIO())
    (tmp_path / "again.zip").write_bytes(archive.getvalue())
    for each in (dataset, load_dataset(tmp_path / "again.zip")):
        assert [label.individual for label in each.photos[0].labels] == ["male", second]
