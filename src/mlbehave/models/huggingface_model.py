"""Hugging Face's text classifiers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models.base import Model
from mlbehave.models.extras import library, not_installed

TEXTS_AT_ONCE = 32
MARKER = "config.json"
_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]


def downloaded(name: str) -> Path:
    """The folder of a model on the hub, written `owner/name` or `owner/name@revision`."""
    repository, _, revision = name.partition("@")
    try:
        hub = library("huggingface_hub")
        return Path(
            hub.snapshot_download(repository, revision=revision or None, allow_patterns=_FILES, ignore_patterns="*/*")
        )
    except ImportError as error:
        raise CannotJudge(f"{name} cannot be opened. {not_installed(error) or in_a_line(error)}") from error
    except Exception as error:
        raise CannotJudge(f"{name} cannot be fetched from Hugging Face. {in_a_line(error)}") from error


def load_huggingface(folder: Path) -> Model:
    transformers = library("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, found = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True, trust_remote_code=False
    )
    if found["missing_keys"]:  # It would get random ones, and answer.
        raise CannotJudge("It was not trained to classify texts: some of the weights for that are missing.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return HuggingFaceModel(transformers.pipeline("text-classification", network, tokenizer=tokenizer))


class HuggingFaceModel(Model):
    kind, reads_one_text, forms = "Hugging Face text classifier", True, ("text",)

    def __init__(self, pipeline: Any) -> None:
        if getattr(pipeline, "task", None) not in ("text-classification", "sentiment-analysis"):
            raise CannotJudge("It is no pipeline for text classification. Wrap it in a function.")
        self.native, known = pipeline, pipeline.model.config.id2label
        self._labels = [known[place] for place in sorted(known)]
        self.task, self.labels = ("classification", self._labels) if len(known) > 1 else ("regression", None)

    def predict(self, rows: pd.DataFrame) -> Any:
        """Each text once, and by length, since a batch costs what its longest text does."""
        places, texts = pd.factorize(rows.iloc[:, 0])
        if (places < 0).any():
            raise ValueError("It takes no missing text.")
        order = np.argsort([len(each) for each in texts], kind="stable")
        answers = self.native(list(texts[order]), top_k=None, batch_size=TEXTS_AT_ONCE, truncation=True)
        scores = pd.DataFrame([{each["label"]: each["score"] for each in answer} for answer in answers], order)
        table = scores.loc[places, self._labels].astype(np.float32).reset_index(drop=True)
        return table if self.labels else table.iloc[:, 0]
