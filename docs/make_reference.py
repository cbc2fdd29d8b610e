"""Writes commands.md and api.md from the options and the docstrings. `make reference` runs it."""

import inspect
from annotationlib import Format, get_annotations
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

import openadmix as oa
from openadmix.cli import commands

SHARED_BY = 4


def option_row(option: click.Option) -> str:
    choices = " \\| ".join(getattr(option.type, "choices", ()))
    value = "" if option.is_flag else " " + (option.metavar or choices or option.type.name.split()[0].upper())
    given = option.default if isinstance(option.default, str | int | float) and not option.is_flag else ""
    default = option.show_default if isinstance(option.show_default, str) else given
    names = ", ".join(option.opts + option.secondary_opts) + (value if choices else value.replace("|", "\\|"))
    return f"| `{names}` | {option.help or ''} | {default} |"


def options_table(rows: list[str]) -> str:
    return "\n".join(["| option | meaning | default |", "|---|---|---|", *rows])


def command_sections() -> Iterator[str]:
    options = {
        name: {option_row(option): option for option in command.params if isinstance(option, click.Option)}
        for name, command in commands.commands.items()
    }
    shared = [
        row for row, count in Counter(row for own in options.values() for row in own).items() if count >= SHARED_BY
    ]
    yield "# Commands\n\n`make reference` writes this page. `openadmix-admixture` has [its own](admixture.md)."
    yield "## Shared options\n\n" + options_table(shared)
    for name, command in commands.commands.items():
        usage = " ".join(["openadmix", name, *command.collect_usage_pieces(click.Context(command))])
        also = " ".join(f"`{option.opts[-1]}`" for row, option in options[name].items() if row in shared)
        yield f"## {name}\n\n`{usage}`\n\n{command.help}"
        if own := [row for row in options[name] if row not in shared]:
            yield options_table(own)
        yield f"Also {also}."


def signature(function: object) -> str:
    annotated = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in annotated]
    return str(inspect.Signature([parameter for parameter in parameters if parameter.name != "self"]))


def api_sections() -> Iterator[str]:
    yield "# Python API\n\n`make reference` writes this page. Every name is in `openadmix`, and has type annotations."
    for name in sorted(oa.__all__, key=str.lower):
        thing = getattr(oa, name)
        is_built = inspect.isfunction(thing) or hasattr(thing, "fit")
        yield f"## {name}" + (f"\n\n`{name}{signature(thing)}`" if is_built else "")
        summary, _, rest = inspect.cleandoc(thing.__doc__).partition("\n\n")
        yield f"{summary}\n\n```text\n{rest}\n```" if rest else summary
        if not inspect.isclass(thing):
            continue
        members = {key: value for key, value in vars(thing).items() if not key.startswith(("_", "set_"))}
        fields = [] if is_built else [key for key in get_annotations(thing, format=Format.STRING) if key[0] != "_"]
        if fields := fields + [key for key, value in members.items() if isinstance(value, property)]:
            yield "Attributes: " + ", ".join(f"`{field}`" for field in fields) + "."
        for key, method in members.items():
            if inspect.isfunction(method) and (method.__doc__ or is_built):
                yield f"- `{key}{signature(method)}` " + " ".join((method.__doc__ or "").split())


def pages() -> dict[Path, str]:
    sections = {"commands.md": command_sections(), "api.md": api_sections()}
    return {
        Path(__file__).with_name(name): "\n\n".join(map(str.rstrip, parts)) + "\n" for name, parts in sections.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
