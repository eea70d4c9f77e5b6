"""Run kvsim from Python.

    import kvsim, pandas

    result = kvsim.sweep(preset="chat", model="llama-3.1-8b", gpu="h100-sxm",
                         vary={"replicas": [1, 2, 4]})
    frame = pandas.DataFrame(kvsim.table(result))

Each function runs the command of its name and returns its JSON result. Positional arguments are the
command's files. A keyword is an option, with "_" for "-":

    True, False   the flag, or its --no- form
    None          left out
    a list        the option's items
    a dict        KEY=VALUE items, as --vary and --prefill take, or a JSON value
"""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Union

__all__ = [
    "KvsimError", "Result", "cache", "calibrate", "call", "capacity", "compare", "headroom",
    "import_", "merge", "report", "run", "size", "sweep", "table", "tiers", "tune", "validate",
]

Result = dict[str, Any]
Argument = Union[str, "os.PathLike[str]"]

# For each command, the lists of its result that lead down to one row of its table.
_TABLE_PATHS = {
    "run": "runs",
    "sweep": "points.runs",
    "cache": "curves.points",
    "capacity": "answers",
    "tune": "frontier",
    "tiers": "stacks.points",
    "headroom": "windows",
    "compare": "comparisons.checks",
    "calibrate": "figures",
    "validate": "figures",
}


class KvsimError(Exception):
    """kvsim refused its input, or could not run. The text is kvsim's own message."""


def _program() -> str:
    """$KVSIM, or the program that was built or installed with this module, or one on the PATH."""
    if os.environ.get("KVSIM"):
        return os.environ["KVSIM"]
    modules = Path(__file__).resolve().parent.parent
    beside = [modules.parent / "build/kvsim", modules.parent.parent.parent / "bin/kvsim"]
    found = next((str(path) for path in beside if path.is_file()), None) or shutil.which("kvsim")
    if found is None:
        raise KvsimError("cannot find the kvsim program; put it on the PATH, or set $KVSIM")
    return found


def _execute(program: str, words: list[str]) -> Result:
    try:
        ran = subprocess.run([program, *words], stdin=subprocess.DEVNULL, capture_output=True,
                             encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise KvsimError(f"cannot run {program}: {error.strerror}") from error
    # Exit code 1 is a check that failed, which the result reports as "passed": false.
    if ran.returncode not in (0, 1):
        message = ran.stderr.strip().removeprefix("kvsim: ")
        raise KvsimError(message or f"{program} ended with status {ran.returncode}")
    try:
        result: Result = json.loads(ran.stdout)
    except json.JSONDecodeError as error:
        raise KvsimError(f"kvsim {words[0]} printed no JSON result") from error
    return result


@functools.cache
def _option_table(program: str) -> dict[str, Result]:
    options = _execute(program, ["list", "options", "--json"])["options"]
    return {option["name"]: option for option in options}


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Mapping):
        return json.dumps(value)
    if isinstance(value, (list, tuple, range)):
        return ",".join(map(_text, value))
    return str(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _flags(name: str, value: object, option: Result) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, Mapping) and not option.get("takes_json"):
        value = [f"{key}={_text(item)}" for key, item in value.items()]
    if isinstance(value, (list, tuple)) and option.get("repeatable"):
        return [f"--{name}={_text(item)}" for item in value or ["none"]]
    if isinstance(value, (list, tuple)) and option.get("takes_json"):
        value = json.dumps(value)
    return [f"--{name}={_text(value)}"]


def call(command: str, *arguments: Argument, **options: object) -> Result:
    """Run any command, such as "trace stats", and return its result.

    A keyword that Python reserves takes a trailing "_", as in from_="10m". A failed check is no
    error: see the result's "passed". Its "warnings" are not printed.
    """
    program = _program()
    words = [*command.split(), "--json"]
    for key, value in options.items():
        name = key.rstrip("_").replace("_", "-")
        words += _flags(name, value, _option_table(program).get(name, {}))
    return _execute(program, [*words, "--", *map(_text, arguments)])


run = functools.partial(call, "run")
size = functools.partial(call, "size")
capacity = functools.partial(call, "capacity")
tune = functools.partial(call, "tune")
tiers = functools.partial(call, "tiers")
headroom = functools.partial(call, "headroom")
cache = functools.partial(call, "cache")
sweep = functools.partial(call, "sweep")
merge = functools.partial(call, "merge")
compare = functools.partial(call, "compare")
calibrate = functools.partial(call, "calibrate")
validate = functools.partial(call, "validate")
report = functools.partial(call, "report")
import_ = functools.partial(call, "import")


def _cells(item: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _cells(value, "" if key == "values" else f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value
        elif value and all(isinstance(each, str) for each in value):
            yield prefix + key, " ".join(value)


def _rows(item: Result, path: list[str], above: Result) -> Iterator[Result]:
    if not path:
        yield above
        return
    children = item.get(path[0]) or []
    if not children and above:
        yield above  # such as a point that could not run, with its "error"
    # A sweep says which runs are at the knee or on the frontier in a list beside them.
    annotations = item.get("marks") if path[0] == "runs" else None
    for index, child in enumerate(children):
        row = dict(_cells(annotations[index])) if annotations else {}
        row.update(above)
        row.update(_cells(child))
        row.update(_cells({"values": item.get("values") or {}}))
        yield from _rows(child, path[1:], row)


def table(result: Result, path: str | None = None) -> list[Result]:
    """A result's main table as flat rows, ready for pandas.DataFrame().

    A column is a dotted path, such as "ttft_s.p95", or an option that was varied. `path` picks
    other lists, such as "runs.replicas" or "ranking"; each row repeats the figures above it.
    """
    command = result.get("command", "")
    path = path or _TABLE_PATHS.get(command) or command.partition("list ")[2]
    if not path:
        return [dict(_cells({key: value for key, value in result.items() if key != "config"}))]
    return list(_rows(result, path.split("."), {}))
