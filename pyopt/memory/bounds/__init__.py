"""Inserts the run-time tests that keep a program within its arrays.

`claims` says what each op needs, `hoisting` where and how that is best tested, and `insertion`
writes the tests.
"""
