"""The adapter for Hugging Face's text classifiers."""

import re
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge, describe_error
from mlbehave.extras import not_installed
from mlbehave.models.base import Model, library
from mlbehave.models.several import SAY_WHICH, gives_several, with_names
from mlbehave.settings import ModelSettings

TEXTS_AT_ONCE = 32
_MULTILABEL = "multi_label_classification"
_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]
_SAVE_TOKENIZER = "Save the tokenizer that it was trained with into the same folder, with tokenizer.save_pretrained."


def downloaded(name: str) -> Path:
    """Download a model from the hub, named `owner/name` or `owner/name@revision`, and return its folder."""
    repository, _, revision = name.partition("@")
    try:
        download = library("huggingface_hub").snapshot_download
        return Path(download(repository, revision=revision or None, allow_patterns=_FILES, ignore_patterns="*/*"))
    except ImportError as error:
        raise CannotJudge(f"{name} cannot be opened. {not_installed(error) or describe_error(error)}") from error
    except Exception as error:
        raise CannotJudge(f"{name} cannot be fetched from Hugging Face. {describe_error(error)}") from error


def load_huggingface(folder: Path, settings: ModelSettings | None = None) -> Model:
    transformers = library("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    network, found = load(folder, output_loading_info=True, trust_remote_code=False)
    if found["missing_keys"]:  # It would get random ones, and answer.
        raise CannotJudge("It was not trained to classify texts: some of the weights for that are missing.")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, TypeError, ValueError, AttributeError) as error:
        raise CannotJudge(f"Its tokenizer cannot be read. {_SAVE_TOKENIZER} ({describe_error(error)})") from error
    return HuggingFaceModel(
        transformers.pipeline("text-classification", network, tokenizer=tokenizer), settings or ModelSettings("")
    )


class HuggingFaceModel(Model):
    """A `transformers` pipeline for text classification."""

    kind, reads_one_text, forms = "Hugging Face text classifier", True, ("text",)

    def __init__(self, pipeline: Any, settings: ModelSettings) -> None:
        if getattr(pipeline, "task", None) not in ("text-classification", "sentiment-analysis"):
            raise CannotJudge("It is no pipeline for text classification. Wrap it in a function.")
        self.native, config, tokenizer = pipeline, pipeline.model.config, copy(pipeline.tokenizer)
        # With no files for it, transformers makes up a tokenizer of special tokens and at most a space.
        if len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < 2:
            raise CannotJudge(f"It has no tokenizer that knows any word. {_SAVE_TOKENIZER}")
        tokenizer.model_max_length = min([tokenizer.model_max_length, *_most_tokens(pipeline.model)])
        # Texts share a batch only if padding leaves their predictions as they are.
        is_masked = tokenizer.padding_side == "right" and "attention_mask" in tokenizer.model_input_names
        can_pad = is_masked and tokenizer.pad_token_id is not None and tokenizer.pad_token_id == config.pad_token_id
        self._pipeline, self._batch_size = copy(pipeline), TEXTS_AT_ONCE if can_pad else 1
        self._pipeline.tokenizer = tokenizer
        self._describe_outputs(config, settings)

    def _describe_outputs(self, config: Any, settings: ModelSettings) -> None:
        """The settings tell for a network whose `problem_type` does not."""
        self._labels = labels = [label for _, label in sorted(config.id2label.items())]
        has_names, problem = labels != [f"LABEL_{n}" for n in range(len(labels))], config.problem_type
        if problem is None and (settings.multilabel or len(settings.outputs) > 1):
            problem = _MULTILABEL if settings.multilabel else "regression"
        if settings.multilabel and problem != _MULTILABEL:
            raise CannotJudge(f"Its problem_type is {problem}, so its settings cannot say multilabel = true.")
        self._options = {}
        if len(labels) == 1:
            self.task = "regression"
        elif problem == "regression":
            self.task, self.outputs = "regression", labels if has_names else [None] * len(labels)
            self._options = {"function_to_apply": "none"}
        elif problem == _MULTILABEL:
            self.task, self.is_multilabel, self.labels = "classification", True, labels if has_names else None
            self._options = {"function_to_apply": "sigmoid"}
        else:
            self.task, self.labels = "classification", labels

    def predict(self, rows: pd.DataFrame) -> Any:
        """Score each distinct text once, in order of length, since a batch costs what its longest text does."""
        places, texts = pd.factorize(rows.iloc[:, 0])
        if (places < 0).any():
            raise ValueError("It takes no missing text.")
        order = np.argsort([len(each) for each in texts], kind="stable")
        ordered = list(texts[order])
        outputs = self._pipeline(ordered, top_k=None, batch_size=self._batch_size, truncation=True, **self._options)
        scores = pd.DataFrame([{each["label"]: each["score"] for each in output} for output in outputs], order)
        table = scores.loc[places, self._labels].astype(np.float32).reset_index(drop=True)
        if gives_several(self):
            return with_names(table.to_numpy(), self.outputs or self.labels)
        if self.labels and (abs(table.sum(axis=1, skipna=False) - 1) > 1e-3).any():  # A pipeline told to use a sigmoid.
            raise CannotJudge(f"Its scores for a row do not add up to 1. {SAY_WHICH}")
        return table if self.labels else table.iloc[:, 0]


def _most_tokens(network: Any) -> list[int]:
    """Return the longest input that each table of positions allows. A network with relative positions has none."""
    stated = getattr(network.config, "max_position_embeddings", None)
    return [
        # RoBERTa and its kin count positions from after the one for padding.
        min(stated, table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1))
        for name, table in network.named_modules()
        if stated and re.search(r"\.(position_embeddings|embed_positions|positions_embed|wpe)$", name)
        if hasattr(table, "num_embeddings")
    ]
