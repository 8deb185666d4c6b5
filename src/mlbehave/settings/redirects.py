"""The `-D` options that point a name at another file, service or model."""

from dataclasses import replace
from pathlib import Path

from mlbehave import names
from mlbehave.errors import CannotJudge
from mlbehave.settings.addresses import (
    ADDRESS_IN_WORDS,
    CLUSTER_IN_WORDS,
    PLACE_IN_WORDS,
    is_address,
    is_cluster,
    is_place,
)
from mlbehave.settings.kinds import ModelSettings, Settings


def redirected(settings: Settings, key: str, path: str) -> Settings:
    """A slip here would gate the old model in the candidate's name, so near misses are refused."""
    if names.nearest(key, ["cluster"], likeness=0.8):
        if key != "cluster" or not is_cluster(path):
            raise CannotJudge(f"-D {key}: write it as -D cluster=ADDRESS, with {CLUSTER_IN_WORDS}.")
        return replace(settings, cluster=path)
    kind, dot, name = key.partition(".")
    meant = names.nearest(kind, ["model", "data"], likeness=0.75) if kind not in ("model", "data") else kind
    if meant is None or (not dot and kind != meant):
        return settings
    if kind != meant or not dot or not path.strip():
        raise CannotJudge(f'-D {key}: write it as -D "{meant}.NAME=PATH".')
    known = list(settings.models if kind == "model" else settings.data)
    if (spelling := names.Index(known).spelling(name)) is None:
        raise names.unknown(f"-D {key}: the settings have no {kind} named", name, known)
    name = spelling
    settings = replace(settings, redirected=(*settings.redirected, (kind, name)))
    if kind == "data":
        if not is_place(path):
            raise CannotJudge(f"-D {key}: give {PLACE_IN_WORDS}.")
        file, url = (Path(), path.strip()) if "://" in path else (_file(path), None)
        return replace(settings, data={**settings.data, name: replace(settings.data[name], path=file, url=url)})
    if (other := names.look_up(path, settings.models)) and other.name != name:
        settings = replace(settings, pointed_at=(*settings.pointed_at, other.name))
    return replace(settings, models={**settings.models, name: _pointed(settings.models[name], path, settings)})


def _pointed(model: ModelSettings, target: str, settings: Settings) -> ModelSettings:
    """Another model brings its own settings, and gets those that scenarios lean on where it has none."""
    if (other := names.look_up(target, settings.models)) is not None:
        lacking = (key for key in ("target", "labels", "positive", "threshold") if getattr(other, key) in (None, {}))
        return replace(other, name=model.name, **{key: getattr(model, key) for key in lacking})
    model = replace(model, path=None, function=None, huggingface=None, url=None)
    if "://" not in target:
        return replace(model, path=_file(target))
    if not is_address(target.strip()):
        raise CannotJudge(f"-D model.{model.name}: a service has {ADDRESS_IN_WORDS}.")
    return replace(model, url=target.strip())


def _file(path: str) -> Path:
    return Path(path).expanduser().absolute()
