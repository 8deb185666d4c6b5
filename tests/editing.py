"""`mlbehave edit` as a user starts it, and its requests as the page sends them."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import urllib3
from harness import scenario

NAME = "features/it.feature"
HEAD = 'Feature: F\n  Background:\n    Given the model "m"\n    And the data "d"\n'
RISES = scenario("Rises", 'When "x" is increased by 1', "Then the prediction should increase")


@dataclass
class Editor:
    address: str
    process: subprocess.Popen

    @property
    def origin(self):
        return self.address.rsplit("/", 2)[0]

    def post(self, action, headers=None, **details):
        return urllib3.request("POST", f"{self.address}api/{action}", json=details, headers=headers, timeout=120)

    def ask(self, action, **details):
        reply = self.post(action, **details)
        assert reply.status == 200, reply.data
        return reply.json()

    def refusal(self, action, **details):
        reply = self.post(action, **details)
        return reply.status, reply.data.decode()


@contextmanager
def editing(project, *options):
    command = [sys.executable, "-m", "mlbehave", "edit", "--no-browser", *options]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Editor(re.search(r"http\S+", process.stdout.readline())[0], process)
        finally:
            process.send_signal(signal.SIGINT)
