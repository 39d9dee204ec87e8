"""The values of a spec: options, and the "$name" references among them."""

from typing import Any

Options = dict[str, Any]


def substitute(value: Any, variables: Options) -> Any:
    """`value` with each "$name" replaced, and without the keys that a spec ignores."""
    if isinstance(value, str) and value.startswith("$"):
        if value[1:] not in variables:
            raise ValueError(f"{value} has no value; give it one in the spec's vars")
        return variables[value[1:]]
    if isinstance(value, list):
        return [substitute(item, variables) for item in value]
    if isinstance(value, dict):
        return {
            key: substitute(item, variables)
            for key, item in value.items()
            if key not in ("comment", "$schema")
        }
    return value


def variables_of(spec: Options) -> Options:
    """The spec's vars, each of which may refer to earlier ones."""
    variables: Options = {}
    for name, value in spec.get("vars", {}).items():
        variables[name] = substitute(value, variables)
    return variables


def section(spec: Options, key: str) -> Options:
    """A copy of a top-level object, such as "loss", with its references replaced."""
    options: Options = substitute(spec.get(key, {}), variables_of(spec))
    return options
