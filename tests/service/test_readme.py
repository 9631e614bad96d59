"""The README's examples, run as they stand."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from benchmarks.servers import launcher

ROOT = Path(__file__).parents[2]


def example(language, word):
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    [block] = [block for block in blocks if word in block]
    return block


@pytest.mark.long
def test_from_upload_to_detection_by_curl_and_by_python(tmp_path, small_recipes):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=600)

    with launcher(tmp_path) as launch:
        server = launch("serve", "--demo")
        server.wait_for_output("The demo is ready")
        lines = example("sh", "curl").replace("localhost:8000", server.url)
        printed = run("bash", "-ec", lines)
    reply = json.loads(printed[printed.rindex('{"model"') :])
    assert reply["model"] == {"name": "tools", "version": 1}
    assert {found["class"] for found in reply["objects"]} == {"valve", "pliers"}
    assert reply["groups"]
    assert reply["parts"]

    printed = run(sys.executable, "-c", example("python", "partwise.train"))
    assert {line.split()[0] for line in printed.splitlines()} == {"valve", "pliers"}
    assert (tmp_path / "tools.safetensors").exists()


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    broken = []
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            text = target.read_text("utf-8") if anchor and target.exists() else ""
            titles = re.findall(r"^#+ (.*)", text.lower(), re.M)
            anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, path, anchor))
    assert len(pages) > 1
    assert not broken
