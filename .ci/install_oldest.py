"""Run `pip install` with these arguments, holding each library at the lowest version that pyproject.toml allows."""

import subprocess
import sys
import tempfile
import tomllib
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = map(Requirement, chain(project["dependencies"], *project["optional-dependencies"].values()))
pins = {
    f"{requirement.name}=={bound.version}"
    for requirement in requirements
    for bound in requirement.specifier
    # PyPI's old builds of torch bring several gigabytes of CUDA.
    if bound.operator == ">=" and requirement.name != "torch"
}
with tempfile.TemporaryDirectory() as folder:
    (constraints := Path(folder, "oldest.txt")).write_text("\n".join(sorted(pins)))
    sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "--constraint", constraints, *sys.argv[1:]]))
