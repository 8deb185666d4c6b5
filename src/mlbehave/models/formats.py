"""Model file formats: which adapter opens which file. Most adapters are imported on first use, for a quick start."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mlbehave import words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.extras import not_installed
from mlbehave.models.base import Model, library
from mlbehave.models.huggingface_model import load_huggingface
from mlbehave.models.keras_model import load_keras
from mlbehave.models.sklearn_model import adapter_for, load_pickle, load_skops
from mlbehave.models.statsmodels_formulas import formula_problem
from mlbehave.models.torch_model import HOW_TO_EXPORT, TorchModel, read_program
from mlbehave.settings import ModelSettings

Loader = Callable[[Path], Model]


class Format(NamedTuple):
    """A way to load a model file. `holds_code` says that opening such a file can run code."""

    load: Callable[[Path, ModelSettings], Model]
    holds_code: bool


def _load_trees(path: Path, settings: ModelSettings) -> Model:
    """CatBoost, LightGBM and XGBoost have no file endings of their own, so the content tells them apart."""
    content = path.read_bytes()
    is_braced = content.lstrip().startswith(b"{")
    if content.startswith((b"tree\n", b"tree\r\n")):
        # LightGBM would end the whole process on a file that is cut short, or has Windows' line ends.
        text = content.decode().replace("\r\n", "\n")
        if "\nend of parameters" not in text:
            raise CannotJudge("It is cut short.")
        native = library("lightgbm").Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))
    elif content.startswith(b"CBM1") or (is_braced and b'"features_info"' in content):
        native = library("catboost").CatBoost().load_model(str(path), "json" if is_braced else "cbm")
    elif is_braced and b"learner" in content:
        native = library("xgboost").Booster(model_file=bytearray(content))
    else:
        raise CannotJudge(
            "It is no file of CatBoost, LightGBM or XGBoost. Save it with the library's own save_model, "
            "and for XGBoost as .json or .ubj. A pickle's name must end in .pkl or .joblib."
        )
    return adapter_for(native, settings)


def _load_onnx(path: Path, settings: ModelSettings) -> Model:
    from mlbehave.models.onnx_model import OnnxModel

    return OnnxModel(path, settings.inputs, settings)


def _load_torch(path: Path, settings: ModelSettings) -> Model:
    return TorchModel(read_program(path.read_bytes()), settings)


_TREES = ".cbm", ".json", ".ubj", ".xgb", ".bst", ".txt", ".lgb", ".lgbm", ".model", ".bin"
_PICKLES = ".joblib", ".pkl", ".pickle", ".joblib.gz", ".pkl.gz", ".sav"
FORMATS = {
    **dict.fromkeys(_TREES, Format(_load_trees, holds_code=False)),
    ".onnx": Format(_load_onnx, holds_code=False),
    **dict.fromkeys(_PICKLES, Format(load_pickle, holds_code=True)),
    ".keras": Format(load_keras, holds_code=True),
    ".pt2": Format(_load_torch, holds_code=True),
    ".skops": Format(load_skops, holds_code=True),
}


def model_format(*endings: str, holds_code: bool = True) -> Callable[[Loader], Loader]:
    """Register a loader for files with these endings. A feature file may name one by its path if it holds no code."""

    def register(load: Loader) -> Loader:
        FORMATS.update({ending.lower(): Format(lambda path, _: load(path), holds_code) for ending in endings})
        return load

    return register


def format_of(path: Path) -> Format:
    """Return the format of a model's file or folder, by its ending or by the files in it."""
    if (path / "MLmodel").is_file():
        from mlbehave.models.mlflow_model import load_mlflow

        return Format(load_mlflow, holds_code=True)
    if (path / "config.json").is_file():
        return Format(load_huggingface, holds_code=True)
    if endings := [ending for ending in FORMATS if path.name.lower().endswith(ending)]:
        return FORMATS[max(endings, key=len)]
    if path.suffix.lower() in (".pt", ".pth", ".ckpt"):
        raise CannotJudge(f"{path.name} cannot be used as a model. {HOW_TO_EXPORT}")
    if path.is_dir():
        raise CannotJudge(f"The folder {path.name} is no model, since it holds no file named MLmodel or config.json.")
    raise CannotJudge(f"{path.name} is not a model file. Its name must end in {words.listed(FORMATS, 'or', most=30)}.")


def load_model(path: Path, settings: ModelSettings) -> Model:
    """Load a model's file or folder, and turn any failure into a message for the user."""
    load = format_of(path).load
    try:
        return load(path, settings)
    except CannotJudge as error:
        raise CannotJudge(f"{path.name} cannot be used as a model. {error}") from error
    except ImportError as error:
        cause = not_installed(error) or f"It needs code that is not installed here. {describe_error(error)}"
        raise CannotJudge(f"{path.name} cannot be opened. {cause}") from error
    except (Exception, SystemExit) as error:
        cause = formula_problem(error) or "It may be cut short, or another kind of file."
        raise CannotJudge(f"{path.name} cannot be read as a model. {cause} ({describe_error(error)})") from error
