"""What import-linter's layers leave open: the order of the files within a package."""

import graphlib

import grimp


def test_no_files_import_in_a_circle():
    graph = grimp.build_graph("pyopt", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("pyopt.ir.graph") < order.index("pyopt.driver.cli")
