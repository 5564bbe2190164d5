"""The Tesseract program: whether it can run, and running it."""

import functools
import os
import shutil
import subprocess

from structgen.errors import InputError, option

NO_TEXT = "OCR found no text in the picture."

_NEEDS_OCR = "A scan or photo needs OCR"


def check_ocr(language: str) -> None:
    """Raise an InputError that says what to install, unless OCR can run in this language."""
    if language == "off":
        raise InputError(
            f"{_NEEDS_OCR}, which is off.", hint=f"Set {option('ocr')} to its language."
        )
    if not shutil.which("tesseract"):
        raise InputError(
            f"{_NEEDS_OCR}, and Tesseract is not installed.",
            hint="Run `apt install tesseract-ocr` or `brew install tesseract`.",
        )
    for name in language.split("+"):
        if name not in _languages():
            raise InputError(
                f"{_NEEDS_OCR}, and Tesseract has no language {name!r}; "
                f"it has {', '.join(_languages()) or 'none'}.",
                hint="Languages have three-letter codes; for German, run "
                "`apt install tesseract-ocr-deu` or `brew install tesseract-lang`.",
            )


def can_ocr(language: str) -> bool:
    try:
        check_ocr(language)
    except InputError:
        return False
    return True


def run_tesseract(*arguments: str, picture: bytes = b"") -> str:
    # Its threads only spin against each other and against the model's.
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    run = subprocess.run(
        ["tesseract", *arguments], input=picture, capture_output=True, env=environment
    )
    if run.returncode:
        complaint = " ".join(run.stderr.decode(errors="replace").split())[-200:]
        raise InputError(f"Tesseract failed with status {run.returncode}. {complaint}".strip())
    return run.stdout.decode(errors="replace")


@functools.cache
def _languages() -> list[str]:
    names = run_tesseract("--list-langs").splitlines()[1:]
    return [name for name in names if name != "osd"]
