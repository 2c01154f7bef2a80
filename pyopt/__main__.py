"""`python -m pyopt`."""

from pyopt.driver.cli import main

main()
