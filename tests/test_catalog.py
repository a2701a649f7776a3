"""The catalogue loads types on first use, and answers as if it had loaded them all."""

import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from calor.resources.catalog import installed

new_catalog = installed.__wrapped__


def test_each_type_is_the_same_whether_it_is_asked_for_first_or_with_all():
    whole = new_catalog().load_all()

    for name, expected in whole.items():
        assert type(new_catalog()[name]) is type(expected)


def test_a_type_has_one_instance_whichever_threads_ask_and_whenever_all_are_loaded():
    catalog, names = new_catalog(), list(installed())

    with ThreadPoolExecutor(4) as threads:
        early = list(threads.map(catalog.get, names))

    assert list(catalog) == names
    assert all(catalog[name] is each for name, each in zip(names, early, strict=True))


@pytest.mark.parametrize("name", ["", "member.yaml", "OS::Heat::Nothing", "BlockDeviceMappings", None])
def test_a_name_that_no_type_has_is_not_found(name):
    catalog = new_catalog()

    assert name not in catalog
    assert catalog.get(name, "default") == "default"


@pytest.mark.parametrize("table", ["lookups", "limits", "reassignables"])
def test_what_types_declare_is_complete_before_any_is_asked_for(table):
    assert dict(getattr(new_catalog(), table)) == getattr(new_catalog().load_all(), table) != {}


@pytest.mark.parametrize("info", ["mine-1.dist-info", "mine.egg-info"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_plugin_replaces_a_built_in_type_however_it_is_installed(tmp_path, monkeypatch, info, is_zipped):
    files = {
        "my_value.py": "from calor.plugin import ResourceType\n"
        "class Mine(ResourceType):\n    name = 'OS::Heat::Value'\nTYPES = [Mine]\n",
        f"{info}/METADATA": "Name: mine\n",
        f"{info}/entry_points.txt": "[calor.resources]\nmine = my_value:TYPES\n",
    }
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        archive.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / ("site.zip" if is_zipped else "site"))

    found = new_catalog()["OS::Heat::Value"]

    assert type(found).__name__ == "Mine"
    del sys.modules["my_value"]
