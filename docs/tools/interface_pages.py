"""A Sphinx extension with the directive `nipype-interfaces`: every interface, from its traits."""

import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from docutils.nodes import Node
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

import nipype_interfaces


def _interfaces(module: ModuleType) -> list[Any]:
    """Those that it defines, and that a user can run."""
    return [
        member
        for name, member in vars(module).items()
        if inspect.isclass(member)
        and member.__module__ == module.__name__
        and getattr(member, "output_spec", None)
        and not name.startswith("_")
    ]


def _trait_lines(title: str, spec: Any) -> Iterator[str]:
    yield f":{title}:"
    traits = spec.traits(transient=None)
    for name in sorted(traits, key=lambda name: (not traits[name].mandatory, name)):
        trait = traits[name]
        notes = [trait.desc or trait.full_info(spec, name, None)]
        if trait.mandatory:
            notes.append("required")
        elif trait.usedefault and trait.default not in ("", None, {}, []):
            notes.append(f"default: ``{trait.default!r}``")
        text = "; ".join(notes).replace("*", r"\*")
        yield f"   * **{name}**: {text}"
    yield ""


def _module_lines(module: ModuleType) -> Iterator[str]:
    title = module.__name__.rpartition(".")[2]
    yield from [title, "-" * len(title), "", f".. automodule:: {module.__name__}", ""]
    for interface in _interfaces(module):
        body = [
            *inspect.cleandoc(interface.__doc__ or "").splitlines(),
            "",
            *_trait_lines("Inputs", interface.input_spec()),
            *_trait_lines("Outputs", interface.output_spec()),
        ]
        yield from [f".. py:class:: {interface.__name__}", ""]
        yield from (f"   {line}" for line in body)


class Interfaces(SphinxDirective):
    def run(self) -> list[Node]:
        found = pkgutil.walk_packages(nipype_interfaces.__path__, "nipype_interfaces.")
        modules = [import_module(entry.name) for entry in found]
        lines = [line for module in filter(_interfaces, modules) for line in _module_lines(module)]
        return self.parse_text_to_nodes("\n".join(lines), allow_section_headings=True)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("nipype-interfaces", Interfaces)
    return {"parallel_read_safe": True}
