"""The last word on whether an answer is valid. It shares no code with the compiler."""

from structgen.validation.lint import check_schema
from structgen.validation.patterns import word_problems
from structgen.validation.validator import Problem, Validator, full_match

__all__ = ["Problem", "Validator", "check_schema", "full_match", "word_problems"]
