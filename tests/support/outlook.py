"""Writes Outlook messages, in the compound file format of [MS-CFB]."""

import struct

_END, _FREE, _FAT = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def properties(values, header_bytes=8):
    """Return the streams of one storage. A value is a text, bytes or a number, under its id."""
    streams, table = {}, bytes(header_bytes)
    for key, value in values.items():
        if isinstance(key, str):
            streams[key] = value
        elif isinstance(value, int):
            table += struct.pack("<HHIQ", 3 if value < 1 << 32 else 0x40, key, 6, value)
        elif isinstance(value, str):
            streams[f"__substg1.0_{key:04X}001F"] = value.encode("utf-16-le")
        else:
            streams[f"__substg1.0_{key:04X}0102"] = value
    return {**streams, "__properties_version1.0": table}


def compound_file(tree):
    """Pack nested dictionaries of streams, each under 4 kB, and about 60 kB in all."""
    entries, small, small_table = [], bytearray(), []

    def add(name, content, kind):
        entry = {
            "name": name,
            "kind": kind,
            "next": _FREE,
            "child": _FREE,
            "start": _END,
            "size": 0,
        }
        entries.append(entry)
        if isinstance(content, dict):
            holder, link = entry, "child"
            for inner in sorted(content, key=lambda each: (len(each), each.upper())):
                holder[link] = len(entries)
                is_storage = isinstance(content[inner], dict)
                holder, link = add(inner, content[inner], 1 if is_storage else 2), "next"
        elif content:
            entry.update(start=_chain(small_table, len(content), 64), size=len(content))
            small.extend(_padded(content, 64))
        return entry

    root, table = add("Root Entry", tree, 5), [_FAT]
    root.update(start=_chain(table, len(small), 512), size=len(small))
    small_index = struct.pack(f"<{len(small_table)}I", *small_table)
    index_start = _chain(table, len(small_index), 512)
    directory = b"".join(
        struct.pack(
            "<64sHBBIII36xIQ",
            *(e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"], 1),
            *(_FREE, e["next"], e["child"], e["start"], e["size"]),
        )
        for e in entries
    )
    directory_start = _chain(table, len(directory), 512)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x9I",
        *(62, 3, 0xFFFE, 9, 6, 1, directory_start, 0, 4096),
        *(index_start, -(-len(small_index) // 512), _END, 0, 0),
    )
    sectors = (header, struct.pack(f"<{len(table)}I", *table), bytes(small), small_index)
    return b"".join(_padded(each, 512, b"\xff") for each in sectors) + _padded(directory, 512)


def _chain(table, size, unit):
    start = len(table)
    table += [*range(start + 1, start - (-size // unit)), _END]
    return start


def _padded(data, unit, filler=b"\0"):
    return data + filler * (-len(data) % unit)
