"""Where the command starts, also as `python -m pyopt`."""

import gc
import signal
import sys
from importlib.util import find_spec, module_from_spec


def _defer_package_body(name: str) -> None:
    """Lets a package's modules be imported without its `__init__`, which runs when first needed."""
    if name in sys.modules or (spec := find_spec(name)) is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def complete(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = complete


def main() -> None:
    # Imports are most of a short run, and Ctrl-C during them must not print a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The op graph is long-lived, and at the default threshold collections take a fifth of a run.
    gc.set_threshold(1_000_000, 50, 100)
    # A stored table needs only Lark's LALR runtime, which is a third of it to import.
    _defer_package_body("lark")
    from pyopt.driver import cli

    cli.main()


if __name__ == "__main__":
    main()
