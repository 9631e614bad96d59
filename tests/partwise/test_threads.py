import pytest

from partwise.errors import OptionError
from partwise.threads import core_count


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "100000 100000\n"}, 1),
        ({"cpu.max": "150000 100000\n"}, 1),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({"cpu.max": "99900000 100000\n"}, None),
    ],
)
def test_a_containers_quota_bounds_the_count(tmp_path, monkeypatch, files, quota):
    monkeypatch.delenv("PARTWISE_THREADS", raising=False)
    unbounded = core_count(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert core_count(tmp_path) == (quota or unbounded)


def test_the_variable_overrides(monkeypatch):
    monkeypatch.setenv("PARTWISE_THREADS", "7")
    assert core_count() == 7
    monkeypatch.setenv("PARTWISE_THREADS", "0")
    with pytest.raises(OptionError, match="PARTWISE_THREADS"):
        core_count()
