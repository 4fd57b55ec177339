"""A trained tree as pictures, rules and a plain Python function."""

from ris_jax.report.explain.explanation import explain

__all__ = ["explain"]
