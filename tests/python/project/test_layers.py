import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_fronts_reach_no_layer_of_the_engine_below_its_description():
    """They may read `core/`, for the op table and the like, but call through the public API."""
    fronts = ("python/extension", "plugins", "src/cli")
    sources = [source for front in fronts for source in (ROOT / front).rglob("*pp")]
    assert len(sources) > 50
    for source in sources:
        included = re.findall(
            r'#include "((?:algebra|plan|cpu|cuda|stream|api)/.*)"', source.read_text()
        )
        # The command cuts its own files into slabs.
        allowed = {"plan/nest.hpp", "plan/slabs.hpp"} if "cli" in source.parts else set()
        assert set(included) <= allowed, source.name
        assert "core/call.hpp" not in source.read_text(), source.name


def test_includes_run_as_the_architecture_page_says():
    layers = re.findall(
        r"^\| `src/([\w/]+)/`", (ROOT / "docs/guides/architecture.md").read_text(), re.M
    )

    def depth_of(path):
        return max(depth for depth, layer in enumerate(layers) if path.startswith(f"{layer}/"))

    sources = sorted((ROOT / "src").rglob("*.*"))
    assert len(sources) > 100
    for source in sources:
        own = source.relative_to(ROOT / "src").as_posix()
        for included in re.findall(r'#include "(?!tenfold/)(.*)"', source.read_text()):
            assert depth_of(included) <= depth_of(own), f"{own} includes {included}"
            if own.startswith("formats/") and included.startswith("formats/"):
                assert own.split("/")[1] == included.split("/")[1], f"{own} includes {included}"


def test_the_packages_modules_import_each_other_in_no_circle():
    """Imports inside functions, and those only for types, count too."""
    paths = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (ROOT / "python/tenfold").rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }

    def imported_by(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                for each in node.names:
                    member = f"{node.module}.{each.name}"
                    yield member if member in paths else node.module

    imports = {name: set(imported_by(path)) & set(paths) for name, path in paths.items()}
    assert "tenfold._adapters.dask.dispatch" in imports["tenfold._call.dispatch"]
    graphlib.TopologicalSorter(imports).prepare()


def test_no_result_of_the_engine_depends_on_the_width_of_long_double():
    """It is a double on Apple's CPUs. `Real` only converts it, for the reference and the tests."""
    folders = ("src", "include", "plugins", "python/extension")
    sources = [source for folder in folders for source in (ROOT / folder).rglob("*.*")]
    pattern = re.compile(r"long double|\b(\d+\.\d*|0x[\d.]+p-?\d+)L\b")
    users = {each.stem for each in sources if pattern.search(re.sub("//.*", "", each.read_text()))}
    assert users == {"real", "reference"}
