"""Decides whether an answer is valid, with none of the compiler's code."""

from structgen.validation.lint import check_schema
from structgen.validation.patterns import word_problems
from structgen.validation.validator import Problem, Validator, full_match

__all__ = ["Problem", "Validator", "check_schema", "full_match", "word_problems"]
