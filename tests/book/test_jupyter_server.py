"""A chapter in a real Jupyter server on loopback, with the project's jupytext pairing."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import closing
from urllib.request import ProxyHandler, Request, build_opener

import jupytext
import nbformat
import pytest
import websocket
from jupyter_client.session import Session

from optionpde.book.execute import read_results
from optionpde.sources import NOTEBOOKS, ROOT

TIMEOUT_SECONDS = 180
CHAPTER_PATH = "contents/notebooks/cev.ipynb"


@pytest.fixture
def checkout(tmp_path):
    """One chapter's pair. The .ipynb is the newer, as it is after `make notebooks`."""
    directory = tmp_path / "checkout"
    (directory / "notebooks").mkdir(parents=True)
    shutil.copy(ROOT / "pyproject.toml", directory)
    for name in ("cev.py", "cev.ipynb"):
        shutil.copy(NOTEBOOKS / name, directory / "notebooks")
    os.utime(directory / "notebooks" / "cev.py", (time.time() - 3600,) * 2)
    return directory


class JupyterClient:
    def __init__(self, port, token):
        self.address, self.headers = f"127.0.0.1:{port}/api", {"Authorization": f"token {token}"}

    def send_request(self, method, path, body=None):
        data = body and json.dumps(body).encode()
        request = Request(f"http://{self.address}/{path}", data, self.headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as response:
            return json.load(response)

    def read_chapter(self):
        return nbformat.from_dict(self.send_request("GET", CHAPTER_PATH)["content"])

    def save_chapter(self, notebook):
        self.send_request("PUT", CHAPTER_PATH, {"type": "notebook", "content": notebook})

    def execute_cells(self, notebook):
        kernel = self.send_request("POST", "kernels", {"name": "python3", "path": "notebooks"})
        connection = websocket.create_connection(
            f"ws://{self.address}/kernels/{kernel['id']}/channels",
            TIMEOUT_SECONDS, header=self.headers, http_no_proxy=["127.0.0.1"],
        )  # fmt: skip
        with closing(connection):
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = list(execute_source(connection, cell.source))


def execute_source(connection, source):
    request = Session().msg("execute_request", {"code": source, "silent": False})
    connection.send(json.dumps(request | {"channel": "shell"}, default=str))
    while True:
        message = json.loads(connection.recv())
        if message["parent_header"].get("msg_id") != request["msg_id"]:
            continue
        assert message["msg_type"] != "error", message["content"]["evalue"]
        if message["msg_type"] in ("display_data", "execute_result", "stream"):
            yield nbformat.v4.output_from_msg(message)
        if message["content"].get("execution_state") == "idle":
            return


@pytest.fixture
def client(checkout, tmp_path):
    """The server's kernels run both kinds of startup file, which define plain variables."""
    ipython_startup = tmp_path / "ipython" / "profile_default" / "startup"
    ipython_startup.mkdir(parents=True)
    (ipython_startup / "00-variables.py").write_text("data_directory = 'data'\nSigma = 7\n")
    (tmp_path / "startup.py").write_text("history_length = 1000\n")
    token = secrets.token_hex()
    environment = os.environ | {
        "IPYTHONDIR": str(tmp_path / "ipython"),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime"),
        "JUPYTER_TOKEN": token,
        "PYTHONSTARTUP": str(tmp_path / "startup.py"),
    }
    options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root"]
    command = [sys.executable, "-m", "jupyter_server", *options]
    with subprocess.Popen(command, cwd=checkout, env=environment) as server:
        try:
            info_path = tmp_path / "runtime" / f"jpserver-{server.pid}.json"
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not info_path.with_name(f"{info_path.stem}-open.html").exists():  # written last
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield JupyterClient(json.loads(info_path.read_text())["port"], token)
        finally:
            server.terminate()


def test_a_chapter_opens_runs_and_saves_and_its_script_stays_in_step(client, checkout):
    script_path, notebook_path = (checkout / "notebooks" / name for name in ("cev.py", "cev.ipynb"))
    original_script = script_path.read_text()
    notebook = client.read_chapter()
    assert read_results(notebook)["parameters"]["effort"] == "paper"
    client.save_chapter(notebook)
    assert script_path.read_text() == original_script

    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source = cell.source.replace('effort = "quick"', 'effort = "smoke"')
    client.execute_cells(notebook)
    client.save_chapter(notebook)
    edited_script = original_script.replace('effort = "quick"', 'effort = "smoke"')
    assert script_path.read_text() == edited_script != original_script
    parameters = read_results(nbformat.read(notebook_path, 4))["parameters"]
    assert (parameters["effort"], parameters["sigma"]) == ("smoke", 0.3)

    script_path.write_text(edited_script.replace("\nbeta = 1.0", "\nbeta = 0.5"))
    assert any("\nbeta = 0.5" in cell.source for cell in client.read_chapter().cells)


def test_jupytext_sync_copies_an_edit_of_the_script_into_the_notebook(checkout):
    script_path = checkout / "notebooks" / "cev.py"
    edited_script = script_path.read_text().replace("\nbeta = 1.0", "\nbeta = 0.5")
    script_path.write_text(edited_script)
    command = [sys.executable, "-m", "jupytext", "--sync", "notebooks/cev.py"]
    subprocess.run(command, cwd=checkout, check=True)
    notebook = jupytext.read(script_path.with_suffix(".ipynb"))
    assert any("\nbeta = 0.5" in cell.source for cell in notebook.cells)
    assert script_path.read_text() == edited_script
