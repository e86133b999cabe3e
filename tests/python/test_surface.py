"""The public names, arguments, defaults and flags. A released one must keep working.

After adding to them, record it with `python tests/python/test_surface.py`.
"""

import ast
import inspect
import json
import pickle
import re
from pathlib import Path

import tenfold
from command import output_of

ROOT = Path(__file__).parents[2]
RECORD = ROOT / "tests/data/surface.txt"
MODEL = ROOT / "tests/data/models/softmax_manual_opset18.onnx"


def of_python(name, thing):
    yield f"python {name}"
    if inspect.ismodule(thing):
        for member in thing.__all__:
            yield from of_python(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing):
        for member in [*vars(thing), *inspect.get_annotations(thing)]:
            if not member.startswith("_") or member == "__init__":
                yield from of_python(f"{name}.{member}", getattr(thing, member, None))
    elif inspect.isroutine(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            position = "by name" if each.kind >= each.KEYWORD_ONLY else place
            yield f"python {name}({each.replace(annotation=each.empty)}) {position}"


def of_source(module):
    """The functions of a module that needs a library which these tests go without."""
    path = ROOT / "python" / f"{module.replace('.', '/')}.py"
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            for each in ast.walk(node.args):
                each.annotation = None
            yield f"python {module}.{node.name}({ast.unparse(node.args)})"


def of_command():
    for command in re.findall(r"^  (\w+) ", output_of("--help").split("Subcommands:")[1], re.M):
        usage, options = output_of(command, "--help").split("Options:")
        yield "command " + re.search(r"Usage: (.*)", usage)[1].strip()
        for flags in re.findall(r"^  (-\S+)", options, re.M):
            yield from (f"command {command} {flag}" for flag in flags.split(","))
    passes = output_of("optimize", "--help").split("Passes:")[1]
    yield from (f"pass {name}" for name in re.findall(r"^  (\w+) ", passes, re.M))
    report = json.loads(output_of("inspect", "--json", MODEL))
    yield from (f"report {key}" for key in report)
    for part in ("inputs", "reductions"):
        yield from (f"report {part}.{key}" for key in report[part][0])


def enumerators(match):
    """One without a value gets its place, since C passes C++'s by number."""
    items = [each for each in match[2].split(",") if each.strip()]
    return ";".join(
        match[1] + each + ("" if "=" in each else f" at {i}") for i, each in enumerate(items)
    )


def of_headers():
    """Each declaration and each enumerator, without comments, layout, bodies or private parts."""
    for path in (ROOT / "include/tenfold").iterdir():
        text = re.sub(
            r"//.*|/\*[\s\S]*?\*/|#(?:include|pragma|if|endif).*|\\\n", "", path.read_text()
        )
        text = re.sub(r"^ private:.*?^\};", "};", text, flags=re.S | re.M)
        text = re.sub(
            r"^( *)(\S.*(?:\)|const|noexcept)) \{(?:.*\}.*|\n(?:.*\n)*?\1\})$",
            r"\2;",
            text,
            flags=re.M,
        )
        text = re.sub(r"(enum[^{;]*)\{(.*?)\}", enumerators, text, flags=re.S)
        # In C, a member's place is part of the ABI.
        for name, members in re.findall(r"typedef struct (\w+) \{(.*?);\s*\}", text, re.S):
            yield from (
                f"{name} member {i}: {' '.join(each.split())}"
                for i, each in enumerate(members.split(";"))
            )
        for statement in re.split(r";|\n\n", text):
            if words := " ".join(statement.strip("} \n").split()):
                yield f"{path.name} {words}"


def surface():
    modules = {
        "tenfold": tenfold,
        "tenfold.backend": tenfold.backend,
        "tenfold.ort": tenfold.ort,
        "tenfold.openvino": tenfold.openvino,
    }
    python = (line for name, module in modules.items() for line in of_python(name, module))
    return {*python, *of_source("tenfold.torch"), *of_command(), *of_headers()}


def test_the_surface_is_as_recorded():
    recorded, present = set(RECORD.read_text().splitlines()), surface()
    # An argument that went only by name may gain a place.
    by_name = {re.sub(r"\) \d+$", ") by name", line) for line in present}
    assert recorded - present - by_name == set(), "these are gone or changed, which may break users"
    assert present - recorded == set(), "these are new: record them"


def test_nothing_else_looks_public():
    assert {name for name in vars(tenfold) if name[0] != "_"} - {
        "backend",
        "openvino",
        "ort",
        "torch",
    } <= set(tenfold.__all__)


def test_pickles_name_no_private_module():
    for name in tenfold.__all__:
        assert b"tenfold._" not in pickle.dumps(getattr(tenfold, name))


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(surface())))
