"""Where the command starts, also as `python -m pyopt`."""

import signal


def main() -> None:
    # Imports are most of a short run, and Ctrl-C during them must not print a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from pyopt.driver import cli

    cli.main()


if __name__ == "__main__":
    main()
