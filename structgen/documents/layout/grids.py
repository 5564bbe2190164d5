"""Finding a page's tables, and writing each value under its heading, with `|` between cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

from structgen.documents.layout.words import (
    WIDEST_SPACE,
    Line,
    Phrase,
    Token,
    Word,
    gap_between,
    line_tokens,
    reads_leftward,
    spaced,
)

_FEWEST_COLUMNS = 3
_WIDEST_ROW_GAP = 3.5  # In heights of the text, as are the next five.
_HEADER_LINE_GAP = 0.6
_GAP_AFTER_A_TABLE = 1.5
_WRAPPED = 0.95
_STAGGERED = -0.2
_EXACTLY = 0.03
_MOST_LINES_BETWEEN_ROWS = 8
_ROWS_JUDGED = 12
_CURRENCIES = frozenset([*"$€£¥₹₽₩₪(", "-$", "($", "US$", "A$", "C$", "R$"])


@dataclass(slots=True, eq=False)
class Column:
    """The horizontal extent of a table's column."""

    left: float
    right: float

    def overlap(self, phrase: "Phrase | Column") -> float:
        """Return the width that they share, or minus the distance between them."""
        return min(self.right, phrase.right) - max(self.left, phrase.left)


def _under(phrase: Phrase, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that a phrase lies across."""
    left, right = phrase.left, phrase.right
    return [column for column in columns if column.left < right and left < column.right]


@dataclass(frozen=True)
class Grid:
    """Lines `start` to `end` of a page are a table with these columns."""

    start: int
    end: int
    columns: list[Column]


def find_grids(lines: Sequence[Line], carried: Sequence[Column] = ()) -> Iterator[Grid]:
    """Yield the tables in order. `carried` are the columns of one that may run on from before."""
    done = 0
    for seed in range(len(lines)):
        if seed < done or not _may_begin_table(lines, seed, carried):
            continue
        end = _end_of_table(lines, seed)
        rows = [line for line in lines[seed:end] if len(line) > 1]
        if _continues(rows, carried) and max(len(rows), len(rows[0])) > 2:
            columns = list(carried)
        elif not _are_aligned(rows) or len(columns := _columns(rows)) < _FEWEST_COLUMNS:
            continue
        start = seed
        while start > done and _is_upper_header(lines[start - 1], lines[start], columns):
            start -= 1
        yield Grid(start, end, columns)
        done, carried = end, ()


def _may_begin_table(lines: Sequence[Line], index: int, carried: Sequence[Column]) -> bool:
    line = lines[index]
    if len(line) != 2:
        return len(line) >= _FEWEST_COLUMNS
    if _continues([line], carried) and carried[0].overlap(line[0]) > 0:
        return True
    # Two headings, with none above the column of labels.
    below = lines[index + 1] if index + 1 < len(lines) else []
    return (
        len(below) > 1
        and below[0].right < line[0].left
        and below[-1].is_number
        and (
            not line[0].text.endswith(":")
            and Column(line[0].left, line[1].right).overlap(below[1]) > 0
            and line[0].is_number == line[1].is_number
        )
    )


def _end_of_table(lines: Sequence[Line], seed: int) -> int:
    columns = [Column(phrase.left, phrase.right) for phrase in lines[seed]]
    end = seed + 1
    for index in range(seed + 1, len(lines)):
        line, gap = lines[index], gap_between(lines[index - 1], lines[index])
        if gap > _WIDEST_ROW_GAP or index - end > _MOST_LINES_BETWEEN_ROWS:
            break
        hits = [_under(phrase, columns) for phrase in line]
        if len(line) == 1:
            if len(hits[0]) >= _FEWEST_COLUMNS:  # A sentence across the table.
                break
            if index == end and len(hits[0]) == 1 and gap < _WRAPPED:
                end += 1
            continue
        is_subheader = (
            index == seed + 1 and gap < _WRAPPED and not any(p.is_number for p in lines[seed])
        )
        if not is_subheader and _begins_another(line, hits, len(columns), gap):
            break
        if len(line) >= _FEWEST_COLUMNS:
            _widen(columns, line)
        end = index + 1
    return end


def _are_aligned(rows: Sequence[Line]) -> bool:
    """Tell a table from lines that merely have wide gaps: it has numbers, or edges in common."""
    if len(rows) < 2 or any(phrase.is_number for row in rows[1:] for phrase in row[1:]):
        return len(rows) > 1
    header, *body = rows[:_ROWS_JUDGED]
    aligned = max(
        sum(any(_share_an_edge(cell, other) for row in rest for other in row) for cell in first)
        for first, rest in ((header, body), (body[0], body[1:]))
    )
    return aligned >= (2 if all(len(cell.words) <= 3 for cell in header) else _FEWEST_COLUMNS)


def _share_an_edge(one: Phrase, other: Phrase) -> bool:
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2) < 0.2 * one.height


def with_headings_apart(lines: Sequence[Line]) -> list[Line]:
    """Part the headings that stand too close to be phrases, where the row below shows columns."""
    result = list(lines)
    for index, (line, below) in enumerate(pairwise(lines)):
        if len(line) < _FEWEST_COLUMNS and len(below) > 1 and not any(p.is_number for p in line):
            cells = _cells(line)
            if len(cells) >= _FEWEST_COLUMNS and any(phrase.is_number for phrase in below):
                columns = [Column(cell.left, cell.right) for cell in cells]
                result[index] = cells if _fit(below, columns) else line
    return result


def with_numbers_apart(lines: Sequence[Line]) -> list[Line]:
    """Part a number from the text of a neighbouring column that comes within a space of it.

    The second of the two then starts exactly where its heading does.
    """
    result: list[Line] = []
    starts: list[float] = []
    for line in lines:
        if len(line) >= _FEWEST_COLUMNS and not any(phrase.is_number for phrase in line):
            starts = [cell.left for cell in _cells(line)[1:]]
        elif starts and max(len(line), len(result[-1])) > 1:
            line = [part for phrase in line for part in _cut_at_numbers(phrase, starts)]
        result.append(line)
    return result


def _cut_at_numbers(phrase: Phrase, starts: Sequence[float]) -> list[Phrase]:
    words = phrase.words
    for index, (before, word) in enumerate(pairwise(words), 1):
        is_at_number = before.text[-1].isdigit() or word.text[0].isdigit()
        if is_at_number and any(abs(word.left - at) < _EXACTLY * word.height for at in starts):
            return [Phrase(words[:index]), *_cut_at_numbers(Phrase(words[index:]), starts)]
    return [phrase]


def _fit(row: Line, columns: Sequence[Column]) -> bool:
    """Tell whether each cell lies in one column, and in one of its own."""
    hits = [_under(cell, columns) for cell in _cells(row)]
    return all(len(hit) == 1 for hit in hits) and all(a != b for a, b in pairwise(hits))


def _begins_another(line: Line, hits: list[list[Column]], width: int, gap: float) -> bool:
    if len(line) < _FEWEST_COLUMNS or gap < _HEADER_LINE_GAP:
        return gap > _GAP_AFTER_A_TABLE and not any(phrase.is_number for phrase in line)
    clashes = sum(len(hit) > 1 for hit in hits) + sum(a == b != [] for a, b in pairwise(hits))
    is_other_header = (clashes or len(line) > width) and not any(p.is_number for p in line)
    return clashes >= _FEWEST_COLUMNS or bool(is_other_header)


def _widen(columns: list[Column], cells: Sequence[Phrase]) -> None:
    """Stretch the columns to hold a row's cells. A cell across two columns stretches neither."""
    for cell in cells:
        hit = _under(cell, columns)
        if len(hit) == 1:
            [column] = hit
            if cell.left < column.left or cell.right > column.right:
                column.left, column.right = (
                    min(column.left, cell.left),
                    max(column.right, cell.right),
                )
        elif not hit:
            columns.append(Column(cell.left, cell.right))


def _columns(rows: Sequence[Line]) -> list[Column]:
    """Find the columns from the fullest rows first, and from the header last: it may span two."""
    cells = [_cells(row) for row in rows]
    columns: list[Column] = []
    for row in [*sorted(cells[1:], key=len, reverse=True), cells[0]]:
        # The labels of totals stand wherever there is room.
        is_total = len(row) == 2 and row[0].left > cells[0][0].right and len(cells[0]) > 2
        _widen(columns, row[1:] if is_total else row)
    columns.sort(key=lambda column: column.left)
    merged, has_stub = [columns[0]], _has_stub(columns, cells[0])
    for index, column in enumerate(columns[1:], 1):
        before = merged[-1]
        if _are_one_column(before, column, cells, is_first=index == 1 and has_stub):
            merged[-1] = Column(before.left, max(before.right, column.right))
        else:
            merged.append(column)
    return merged


def _has_stub(columns: Sequence[Column], header: Line) -> bool:
    """Tell whether the first column has no heading, rather than one centred to the right of it."""
    first, heading = columns[0], header[0]
    later = (column.left for column in columns if column.left > heading.right)
    cell_end = heading.right + heading.left - first.left
    return first.overlap(heading) <= 0 and cell_end > next(later, 0) + heading.height


def _are_one_column(left: Column, right: Column, rows: Sequence[Line], *, is_first: bool) -> bool:
    """Tell whether two neighbours are parts of one column. The first row is the header."""
    sides = (
        [[cell for cell in row if column.overlap(cell) > 0] for column in (left, right)]
        for row in rows[:_ROWS_JUDGED]
    )
    header = next(sides)
    reach = WIDEST_SPACE * rows[0][0].height
    is_close = right.left - left.right < reach
    is_close &= not any(cell.words[-1].wall < right.left for cell in _cells_under(left, rows))
    if all(header):
        body = list(sides)
        if header[0] == header[1]:
            has_two = any(ones and others and ones != others for ones, others in body)
            return (is_close or not has_two) and not _are_both_numeric(body)
        # Values set right may come close to the next heading, however far it is from their own.
        is_joined = header[1][0].left - header[0][-1].right < reach or any(
            ones and ones == others for ones, others in body
        )
        return is_close and is_joined and not _are_apart(body)
    # A heading may be set left, and its values right. The first column may have no heading.
    headed = left if header[0] else right
    is_bare = any(header) and not any(headed.overlap(cell) > 0 for row in rows[1:] for cell in row)
    if is_bare and not (is_first and headed is right):
        return True
    return is_close and not is_first and not _are_both_numeric(list(sides))


def _are_apart(body: Sequence[Sequence[Line]]) -> bool:
    """Tell two close columns from two words of one heading, given each row's cells under each."""
    both = [ones != others for ones, others in body if ones and others]
    return all(both) and (bool(both) or _are_both_numeric(body))


def _are_both_numeric(body: Sequence[Sequence[Line]]) -> bool:
    apart = [row for row in body if row[0] != row[1]]
    return all(any(cell.is_number for row in apart for cell in row[side]) for side in (0, 1))


def _cells_under(column: Column, rows: Sequence[Line]) -> Iterator[Phrase]:
    return (cell for row in rows[:_ROWS_JUDGED] for cell in row if _under(cell, [column]))


def _continues(rows: Sequence[Line], carried: Sequence[Column]) -> bool:
    """Tell whether rows with no header of their own fit the columns of the page before."""
    if not carried or not rows:
        return False
    first, *rest = ([phrase.is_number for phrase in row] for row in rows[:_ROWS_JUDGED])
    may_be_header = len(first) >= (_FEWEST_COLUMNS if any(map(any, rest)) else len(carried))
    if may_be_header and not any(first):
        return False
    fits = [_fit(row, carried) for row in rows]
    return fits[0] and sum(fits) >= 0.75 * len(fits)


def _cells(line: Line) -> list[Phrase]:
    """Cut a line's phrases at each gap wider than a space, but not after a currency sign."""
    cells: Line = []
    for phrase in line:
        words, start = phrase.words, 0
        for index in range(1, len(words)):
            if words[index].left - words[index - 1].right > words[index - 1].space:
                cells.append(Phrase(words[start:index]))
                start = index
        cells.append(Phrase(words[start:]) if start else phrase)
    for index in range(len(cells) - 2, -1, -1):
        if cells[index].text in _CURRENCIES and cells[index + 1].is_number:
            cells[index : index + 2] = [Phrase([*cells[index].words, *cells[index + 1].words])]
    return cells


def _column_of(cell: Phrase, columns: Sequence[Column]) -> int:
    """Return the first column that the cell lies across, or else the nearest."""
    overlaps = [column.overlap(cell) for column in columns]
    most = max(overlaps)
    if most <= 0:
        return overlaps.index(most)
    return next(at for at, shared in enumerate(overlaps) if shared > min(most / 2, cell.height))


def _is_upper_header(line: Line, below: Line, columns: Sequence[Column]) -> bool:
    """Such a line holds the upper halves of headings or cells, and stands close above the rest."""
    gap = gap_between(line, below)
    if len(line) == 1 and _column_of(line[0], columns) == 0:
        return gap < _STAGGERED
    is_inside = all(len(_under(p, columns)) == 1 for p in line)
    return gap < _HEADER_LINE_GAP and is_inside and not any(p.is_number for p in line + below)


_Cells = list[list[Word]]


def grid_tokens(lines: Sequence[Line], columns: Sequence[Column]) -> list[Token]:
    """Return a table's text. An empty cell keeps its place, unless only empty ones follow."""
    placed = [_placed(line, columns) for line in lines]
    numeric = {
        at
        for at in range(len(columns))
        if _are_mostly_numbers([row[at] for row in placed if sum(map(bool, row)) > 1 and row[at]])
    }
    # A column that holds nothing but its heading has no text for a total's label to belong to.
    items = [row for row in placed if row[0]][1:]
    blank = {at for at in range(len(columns)) if items and not any(row[at] for row in items)}
    is_leftward = reads_leftward(phrase for line in lines for phrase in line)
    tokens: list[Token] = []
    for group in _rows(lines, placed, numeric):
        cells = [[w for index in group for w in placed[index][at]] for at in range(len(columns))]
        tokens.append("\n")
        if len(group) == 1 and _is_total(lines[group[0]], cells, numeric | blank):
            tokens += line_tokens(lines[group[0]])
        else:
            tokens += _row_tokens(cells[::-1] if is_leftward else cells)
    return tokens[1:]


def _placed(line: Line, columns: Sequence[Column]) -> _Cells:
    cells: _Cells = [[] for _ in columns]
    whole = _cells(line) if len(line) > 1 else line
    for cell in whole:
        if len(hit := _under(cell, columns)) == 1:
            cells[columns.index(hit[0])] += cell.in_reading_order()
            continue
        for part in _divided(cell, columns) if len(whole) >= _FEWEST_COLUMNS else [cell]:
            cells[_column_of(part, columns)] += part.in_reading_order()
    return cells


def _divided(cell: Phrase, columns: Sequence[Column]) -> list[Phrase]:
    """Part the words of two cells that stand only a space apart."""
    if len(cell.words) == 1 or sum(column.overlap(cell) > cell.height for column in columns) < 2:
        return [cell]
    parts = []
    for word in cell.words:  # A word between two columns is the start of a heading set right.
        centre = (word.left + word.right) / 2
        parts.append((next((c for c in columns if centre < c.right), columns[-1]), word))
    return [Phrase([word for _, word in group]) for _, group in groupby(parts, key=itemgetter(0))]


def _are_mostly_numbers(cells: Sequence[Sequence[Word]]) -> bool:
    numbers = sum(Phrase(cell).is_number for cell in cells[:_ROWS_JUDGED])
    return numbers > 0 and 2 * numbers >= min(len(cells), _ROWS_JUDGED) - 2


def _rows(lines: Sequence[Line], placed: Sequence[_Cells], numeric: set[int]) -> list[list[int]]:
    """Group the lines that make one row: those of the header, and those of centred cells."""
    rows = [[0]]
    is_header = not any(phrase.is_number for phrase in lines[0])
    for index in range(1, len(lines)):
        gap = gap_between(lines[index - 1], lines[index])
        if not is_header and gap >= _STAGGERED:
            rows.append([index])
            continue
        above, here = (
            {at for at, cell in enumerate(placed[i]) if cell} for i in (index - 1, index)
        )
        is_header = (
            is_header
            and gap < (_WRAPPED if len(here) > 1 else _HEADER_LINE_GAP)
            and bool(here & numeric)
            and not any(phrase.is_number for phrase in lines[index])
            and (here <= numeric or above <= numeric)
        )
        if is_header or (gap < _STAGGERED and not above & here):
            rows[-1].append(index)
        else:
            rows.append([index])
    return rows


def _is_total(line: Line, cells: _Cells, numeric: set[int]) -> bool:
    """Tell whether a line is a total, whose label stands in a column of amounts."""
    if len(line) > 2 or cells[0] or not cells[-1] or (len(line) == 1 and line[0].is_number):
        return False
    first = next(at for at, cell in enumerate(cells) if cell)
    return (
        first in numeric and not Phrase(cells[first]).is_number and cells[-1][-1].text[-1].isdigit()
    )


def _row_tokens(cells: _Cells) -> list[Token]:
    while not cells[-1]:
        cells.pop()
    tokens: list[Token] = []
    for index, cell in enumerate(cells):
        if index:
            tokens.append(" | " if cells[index - 1] else "| ")
        tokens += spaced(cell)
    return tokens
