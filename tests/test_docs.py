import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not heading or re.search(rf"(?im)^#+ {heading.replace('-', ' ')}$", path.read_text()), heading


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (PROJECT / "docs" / "python.md").read_text())[1], names)
    assert len(names["scores"].trips) == 240 and Path("submission.csv").exists()
