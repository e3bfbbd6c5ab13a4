"""The kustomize settings that a sync applies on top of its folder."""

import re
from collections import UserDict
from collections.abc import Callable
from functools import cached_property
from typing import Any

from evenkeel.git.tree import Tree, join
from evenkeel.graph.pairing import stem
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Ref
from evenkeel.render.manifests import RenderError, as_json, kustomization, kustomization_file, name_of
from evenkeel.render.source import Render, Source


def image_pin(text: str) -> dict[str, str]:
    """`old=new:tag@digest`, as `kustomize edit set image` takes it."""
    old, _, new = text.rpartition("=")
    new, _, digest = new.partition("@")
    name, tag = re.split(r":(?=[^/]*$)|$", new, maxsplit=1)
    parts = {"name": old or name, "newName": name, "newTag": tag, "digest": digest}
    return {key: value for key, value in parts.items() if value}


def own_kustomization(tree: Tree, folder: str) -> dict[str, Any]:
    """The fields of the folder's kustomization; none for a plain folder."""
    file = kustomization_file(tree, folder)
    return kustomization(tree, file) if file else {}


def build_with(tree: Tree, config: Config, folder: str, fields: dict[str, Any]) -> Render:
    """The folder, built with `fields` in place of its kustomization, which is what both controllers edit."""
    own = own_kustomization(tree, folder)
    if fields == own:
        return Source(folder).render(tree, config)
    file = kustomization_file(tree, folder) or join(folder, "kustomization.yaml")
    built = Source(folder).render(tree.edited({file: as_json(fields)}), config)
    moves_namespace = fields.get("namespace") != own.get("namespace")

    def identity(ref: Ref, settings: dict[str, Any]) -> Ref:
        """What is left of the name without the kustomization's namespace, prefix and suffix."""
        prefix, suffix = (str(settings.get(key) or "") for key in ("namePrefix", "nameSuffix"))
        ref = ref._replace(name=stem(ref).name.removeprefix(prefix).removesuffix(suffix))
        if moves_namespace:
            return ref._replace(namespace="", name="" if ref.kind == "Namespace" else ref.name)
        return ref

    def origins() -> dict[Ref, Ref]:
        try:
            known = {identity(ref, own): ref for ref in Source(folder).render(tree, config).objects}
        except RenderError:  # The folder may patch an object that only the sync's component brings.
            known = {}
        return {ref: known.get(identity(ref, fields), ref) for ref in built.objects}

    return Render(built.objects, built.unread, _Origins(origins))


def transformed(built: Render, change: Callable[[Ref, Manifest], Manifest | None]) -> Render:
    """The render with each object changed, or left out for None. Their origins are kept."""
    changed = {name: new for name, each in built.objects.items() if (new := change(name, each))}
    refs = {name: name if each is built.objects[name] else name_of(each) for name, each in changed.items()}
    origins = _Origins(lambda: {ref: built.origins.get(name, name) for name, ref in refs.items()})
    return Render({refs[name]: each for name, each in changed.items()}, built.unread, origins)


class _Origins(UserDict[Ref, Ref]):
    """`Render.origins`, found on first use. They take a second build, and few commands need them."""

    def __init__(self, find: Callable[[], dict[Ref, Ref]]) -> None:
        self._find = find

    @cached_property
    def data(self) -> dict[Ref, Ref]:  # type: ignore[override]
        return self._find()
