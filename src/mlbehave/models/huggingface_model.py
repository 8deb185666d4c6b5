"""The adapter for Hugging Face's text classifiers."""

import re
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge, describe_error
from mlbehave.extras import not_installed
from mlbehave.models.answers import SEVERAL_ANSWERS, SEVERAL_LABELS
from mlbehave.models.base import Model, library

TEXTS_AT_ONCE = 32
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


def load_huggingface(folder: Path) -> Model:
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
    return HuggingFaceModel(transformers.pipeline("text-classification", network, tokenizer=tokenizer))


class HuggingFaceModel(Model):
    """A `transformers` pipeline for text classification."""

    kind, reads_one_text, forms = "Hugging Face text classifier", True, ("text",)

    def __init__(self, pipeline: Any) -> None:
        if getattr(pipeline, "task", None) not in ("text-classification", "sentiment-analysis"):
            raise CannotJudge("It is no pipeline for text classification. Wrap it in a function.")
        self.native, config, tokenizer = pipeline, pipeline.model.config, copy(pipeline.tokenizer)
        known = config.id2label
        if len(known) > 1 and config.problem_type in ("multi_label_classification", "regression"):
            raise CannotJudge(SEVERAL_ANSWERS if config.problem_type == "regression" else SEVERAL_LABELS)
        # With no files for it, transformers makes up a tokenizer of special tokens and at most a space.
        if len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < 2:
            raise CannotJudge(f"It has no tokenizer that knows any word. {_SAVE_TOKENIZER}")
        tokenizer.model_max_length = min([tokenizer.model_max_length, *_most_tokens(pipeline.model)])
        # Texts share a batch only if padding leaves their predictions as they are.
        is_masked = tokenizer.padding_side == "right" and "attention_mask" in tokenizer.model_input_names
        can_pad = is_masked and tokenizer.pad_token_id is not None and tokenizer.pad_token_id == config.pad_token_id
        self._pipeline, self._batch_size = copy(pipeline), TEXTS_AT_ONCE if can_pad else 1
        self._pipeline.tokenizer = tokenizer
        self._labels = [known[place] for place in sorted(known)]
        self.task, self.labels = ("classification", self._labels) if len(known) > 1 else ("regression", None)

    def predict(self, rows: pd.DataFrame) -> Any:
        """Score each distinct text once, in order of length, since a batch costs what its longest text does."""
        places, texts = pd.factorize(rows.iloc[:, 0])
        if (places < 0).any():
            raise ValueError("It takes no missing text.")
        order = np.argsort([len(each) for each in texts], kind="stable")
        outputs = self._pipeline(list(texts[order]), top_k=None, batch_size=self._batch_size, truncation=True)
        scores = pd.DataFrame([{each["label"]: each["score"] for each in output} for output in outputs], order)
        table = scores.loc[places, self._labels].astype(np.float32).reset_index(drop=True)
        if self.labels and (abs(table.sum(axis=1, skipna=False) - 1) > 1e-3).any():  # A pipeline told to use a sigmoid.
            raise CannotJudge(SEVERAL_LABELS)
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
