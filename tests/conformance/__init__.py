"""Runs ONNX's backend tests, and holds the results against two committed lists.

After a change that moves them, rewrite the lists and give each new entry a reason:

    tests/conformance/update
"""
