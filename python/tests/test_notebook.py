"""The manual's code, and an interruption, in a real Jupyter kernel."""

import json
import re
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

ROOT = Path(__file__).parents[2]


@pytest.fixture
def kernel(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path))
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def execute(client, code, listener=lambda content: None):
    shown = []

    def hear(message):
        shown.append(message["content"].get("data", {}).get("text/html", ""))
        listener(message["content"])

    return client.execute_interactive(code, output_hook=hear, timeout=300)["content"], "".join(shown)


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_manuals_code_runs_and_shows_its_progress_and_report(kernel):
    pages = ""
    for code in blocks("README.md") + blocks("docs/python.md"):
        reply, shown = execute(kernel[1], code)
        assert reply["status"] == "ok", reply
        pages += shown
    assert "<progress" in pages and "<iframe" in pages


def test_the_notebook_runs(kernel):
    for cell in json.loads((ROOT / "docs/notebook.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            reply, _ = execute(kernel[1], "".join(cell["source"]))
            assert reply["status"] == "ok" and cell["execution_count"], reply


SLOW = """
import os, time, simfer
def f(theta, rng):
    if theta[0] > 0.9 and not os.path.exists("once"):
        open("once", "w").close()
        print("slow", flush=True)
        time.sleep(500)
    return rng.normal(theta)
workflow = {"parameters": {"a": {"uniform": {"min": 0, "max": 1}}}, "observed": {"x": 0.5}, "inference": {"simulations": 200}}
"""


def test_the_stop_button_interrupts_and_the_cell_runs_again(kernel):
    manager, client = kernel
    execute(client, SLOW)
    cell = "assert simfer.run(workflow, f).summary()['simulations'] == 200"
    reply, _ = execute(
        client, cell, lambda content: "slow" in content.get("text", "") and manager.interrupt_kernel()
    )
    assert reply["ename"] == "KeyboardInterrupt"
    # The kernel drops the requests that reach it just after an error.
    while (reply := execute(client, cell)[0])["status"] == "aborted":
        pass
    assert reply["status"] == "ok", reply
