"""The last word on whether an answer is valid. It shares no code with the compiler."""

from structgen.validation.validator import Problem, Validator, full_match
from structgen.validation.wellformed import check_schema
from structgen.validation.words import word_problems

__all__ = ["Problem", "Validator", "check_schema", "full_match", "word_problems"]
