"""Photos of till receipts from invented shops, with what each says."""

import json
import random
from datetime import date, timedelta
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

_PLACES = ("Harbour", "Millbrook", "Northgate", "Juniper", "Larkfield", "Old Quay", "Redwing")
_TRADES = ("Bakery", "Grocers", "Market", "Pantry", "Stores", "Delicatessen")
_GOODS = ("Rye bread", "Butter", "Plum jam", "Coffee", "Apples", "Cheddar", "Olive oil", "Eggs")
_DATE_STYLES = ("%Y-%m-%d", "%d %b %Y", "%B %d, %Y")
_PAPER, _PHOTO = (420, 860), (512, 1024)


def write_receipts(folder: Path, count: int, seed: int) -> Path:
    """Returns the labelled file, which `structgen eval` takes."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(1, count + 1):
        chance, name = random.Random(f"{seed} {number}"), f"receipt-{number:02}.jpg"
        lines, gold = _receipt(chance)
        _photographed(_printed(lines, chance), chance).save(folder / name, quality=80)
        rows.append(json.dumps({"source": name, "gold": gold}) + "\n")
    labelled = folder / "labels.jsonl"
    labelled.write_text("".join(rows), encoding="utf-8")
    return labelled


def _receipt(chance: random.Random) -> tuple[list[str], dict[str, object]]:
    shop = f"{chance.choice(_PLACES)} {chance.choice(_TRADES)}"
    day = date(2026, 1, 1) + timedelta(chance.randrange(365))
    number = f"{chance.choice('ABKMRT')}-{chance.randint(1000, 99999)}"
    cents = {name: chance.randint(95, 1450) for name in chance.sample(_GOODS, chance.randint(2, 6))}
    subtotal = sum(cents.values())
    tax = round(subtotal * chance.choice((0.05, 0.07, 0.2)))
    total = subtotal + tax
    cash = (total // 1000 + 1) * 1000
    sums = {"Subtotal": subtotal, "Tax": tax, "TOTAL": total, "Cash": cash, "Change": cash - total}
    lines = [
        shop,
        f"{chance.randint(1, 90)} Station Road",
        "",
        f"Receipt no.\t{number}",
        f"Date\t{day.strftime(chance.choice(_DATE_STYLES))}",
        "",
        *(f"{name}\t{amount / 100:.2f}" for name, amount in cents.items()),
        "",
        *(f"{name}\t{amount / 100:.2f}" for name, amount in sums.items()),
        "",
        "Thank you",
    ]
    gold = {"shop": shop, "receipt_number": number, "date": day.isoformat()}
    return lines, {**gold, "tax": tax / 100, "total": total / 100}


def _printed(lines: list[str], chance: random.Random) -> Image.Image:
    paper = Image.new("L", _PAPER, 250)
    draw, size, ink = ImageDraw.Draw(paper), chance.randint(22, 28), chance.randint(10, 70)
    for index, line in enumerate(lines):
        font, y = ImageFont.load_default(size if index else size + 6), 36 + 40 * index
        left, tab, right = line.partition("\t")
        if tab:
            draw.text((24, y), left, ink, font, "lm")
            draw.text((paper.width - 24, y), right, ink, font, "rm")
        else:
            draw.text((paper.width / 2, y), line, ink, font, "mm")
    return paper


def _photographed(paper: Image.Image, chance: random.Random) -> Image.Image:
    """Askew on a table, unevenly lit, and a little out of focus."""
    table = chance.randint(120, 190)
    photo = Image.new("L", _PHOTO, table)
    photo.paste(paper, ((photo.width - paper.width) // 2, (photo.height - paper.height) // 2))
    photo = photo.rotate(chance.uniform(-4, 4), Image.Resampling.BICUBIC, fillcolor=table)
    depth = chance.uniform(0, 0.35)
    light = Image.linear_gradient("L").resize(_PHOTO).point(lambda level: 255 - depth * level)
    blur = ImageFilter.GaussianBlur(chance.uniform(0.3, 1.1))
    return ImageChops.multiply(photo, light).filter(blur)
