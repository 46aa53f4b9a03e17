import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_folder_imports_one_that_imports_it():
    imports = defaultdict(set)
    for file in (*ROOT.glob("backend/*/**/*.py"), *ROOT.glob("plugin/*/**/*.py")):
        own = file.with_suffix("").relative_to(ROOT).parts[1:3]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("coldstart"):
                paths = (f"{node.module}.{name.name}" for name in node.names)
                imports[own] |= {tuple(path.split(".")[:2]) for path in paths} - {own}
    order = list(TopologicalSorter(imports).static_order())
    flow = [("coldstart_ls", name) for name in ("reading", "planning", "writing", "loop", "server")]
    assert sorted(flow, key=order.index) == flow
    for (package, _), imported in imports.items():
        assert package == "coldstart_ls" or {top for top, _ in imported} <= {"coldstart"}
