"""Rules on the import graph and the names of the package, checked on its syntax trees."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "textattack_dala"


@cache
def parse_modules(package):
    """Map the dotted name of each module in the directory `package` to its path and nodes."""
    modules = {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        modules[name.removesuffix(".__init__")] = path, nodes
    return modules


@cache
def build_import_graph(package=PACKAGE):
    """Map each module to the modules that it imports: eagerly, lazily or inside a function."""
    modules, graph = parse_modules(package), {}
    for name, (path, nodes) in modules.items():
        graph[name] = set()
        for node in nodes:
            if isinstance(node, ast.Import):
                graph[name].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = path.relative_to(package.parent).parts[: -node.level] if node.level else ()
                source = ".".join([*base, *filter(None, [node.module])])
                for alias in node.names:
                    member = f"{source}.{alias.name}"
                    is_attribute = source in modules and member not in modules
                    graph[name].add(source if is_attribute else member)
    return graph


def get_subpackage(module):
    """Return "search" for "textattack_dala.search.budget", and "" for the root package."""
    return module.partition(".")[2].partition(".")[0]


def build_subpackage_graph():
    modules, graph = parse_modules(PACKAGE), defaultdict(set)
    for module, imports in build_import_graph().items():
        source = get_subpackage(module)
        graph[source] |= {get_subpackage(name) for name in imports if name in modules} - {source}
    return dict(graph)


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def find_reachable(graph, sources):
    reachable, pending = set(), list(sources)
    while pending:
        unvisited = graph.get(pending.pop(), set()) - reachable
        reachable |= unvisited
        pending.extend(unvisited)
    return reachable


def find_importers(library):
    return {
        module
        for module, imports in build_import_graph().items()
        if any(f"{name}.".startswith(f"{library}.") for name in imports)
    }


@pytest.mark.parametrize(
    "statement",
    [
        "import sample.first",
        "from sample import first",
        "lazy from sample.first import value",
        "def load():\n    from .first import value",
    ],
)
def test_every_form_of_import_can_close_a_cycle(tmp_path, statement):
    (package := tmp_path / "sample").mkdir()
    (package / "__init__.py").touch()
    (package / "first.py").write_text("from . import second")
    (package / "second.py").write_text(statement)
    assert set(find_cycle(build_import_graph(package))) == {"sample.first", "sample.second"}


def test_modules_have_no_import_cycle():
    assert find_cycle(build_import_graph()) is None


def test_subpackages_have_no_import_cycle():
    assert find_cycle(build_subpackage_graph()) is None


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("storage", "evaluation"),
        ("storage", "pipeline"),
        ("evaluation", "pipeline"),
        ("search", "pipeline"),
        ("pipeline", "api"),
        ("api", "cli"),
    ],
)
def test_a_lower_layer_does_not_import_an_upper_one(lower, upper):
    graph = build_subpackage_graph()
    assert lower in find_reachable(graph, [upper])
    assert upper not in find_reachable(graph, [lower])


def test_domain_does_not_import_torch():
    graph, torch_importers = build_import_graph(), find_importers("torch")
    domain = {module for module in graph if get_subpackage(module) == "domain"}
    assert domain
    assert torch_importers
    assert torch_importers & (domain | find_reachable(graph, domain)) == set()


def test_the_product_does_not_import_unittest_mock():
    assert find_importers("unittest") == set()


def test_only_the_plugin_imports_textattack():
    assert set(map(get_subpackage, find_importers("textattack"))) == {"plugin"}


def test_class_names_are_unique():
    modules_by_class = defaultdict(list)
    for module, (_, nodes) in parse_modules(PACKAGE).items():
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                modules_by_class[node.name].append(module)
    assert {name: modules for name, modules in modules_by_class.items() if modules[1:]} == {}
