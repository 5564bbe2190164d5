"""Small invoices with dictated answers, under the bundled schema."""

from decimal import Decimal
from pathlib import Path

from structgen.text.exact_json import dumps, loads
from tests.support.review import answered

SCHEMA = loads((Path(__file__).parents[2] / "schemas/invoice.json").read_text())


def line(description, amount, quantity=None, unit_price=None):
    return {
        "description": description,
        "quantity": quantity,
        "unit_price": unit_price,
        "amount": amount,
    }


LINES = [line("Paper", 10), line("Ink", 20), line("Tape", 30)]


def value(vendor, **changes):
    fields = {"vendor": vendor, "invoice_number": None, "date": None, "items": LINES, "tax": None}
    return {**fields, "total": Decimal("60.00"), "currency": "EUR", **changes}


def invoice(vendor, confidence=0.9, **changes):
    """A document's text and its record."""
    text = f"{vendor}\nPaper 10\nInk 20\nTape 30\nTotal 60.00 EUR"
    return text, answered(text, dumps(value(vendor, **changes)), confidence)


THREE = {"a.txt": invoice("Alder"), "b.txt": invoice("Birch"), "c.txt": invoice("Cedar")}
