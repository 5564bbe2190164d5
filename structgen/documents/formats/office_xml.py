"""The packaging that Office and OpenDocument files share: a ZIP archive of linked XML parts."""

import posixpath
import zipfile
from collections.abc import Iterator
from typing import IO, BinaryIO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring, iterparse


class Link(NamedTuple):
    """A part that another refers to. `kind` is the end of the link's type, such as "worksheet"."""

    kind: str
    part: str


class Package:
    """The parts of one file, by names in which case does not matter."""

    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._names = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def size(self, part: str) -> int:
        """Return the bytes that a part has once it is unpacked."""
        return self._archive.getinfo(self._names[part.lower()]).file_size

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._names.get(part.lower(), part))

    def xml(self, part: str) -> Element:
        """Parse a part that may be missing, in which case it is an empty element."""
        if part not in self:
            return Element("missing")
        with self.open(part) as file:
            return fromstring(file.read())

    def links(self, part: str) -> dict[str, Link]:
        """Return the parts that `part` refers to, by the ids that it uses for them."""
        folder, name = posixpath.split(part)
        links = {}
        for link in self.xml(f"{folder}/_rels/{name}.rels"):
            target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
            kind = link.get("Type", "").rpartition("/")[2]
            links[link.get("Id", "")] = Link(kind, target.lstrip("/"))
        return links

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]


def tag(element: Element) -> str:
    """Return the tag without its namespace, which differs between versions of one format."""
    return element.tag.rpartition("}")[2]


def attributes(element: Element | None) -> dict[str, str]:
    """Return the attributes without their namespaces; there are none if `element` is None."""
    items = () if element is None else element.items()
    return {name.rpartition("}")[2]: value for name, value in items}


def link_id(element: Element | None, name: str = "id") -> str:
    """Return the id of the link that an element follows, which may have a plain `id` as well."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.endswith("}" + name)), "")


def streamed(file: IO[bytes] | BinaryIO, *tags: str, opening: str = "") -> Iterator[Element]:
    """Yield the outermost elements with these tags and then forget them, to bound the memory.

    An element with the tag `opening` is yielded as it begins, for its attributes.
    """
    parents: list[Element] = []
    wanted = None
    for event, element in iterparse(file, ("start", "end")):
        if wanted is None and event == "start":
            if tag(element) in tags:
                wanted = element
            else:
                parents.append(element)
                if tag(element) == opening:
                    yield element
        elif wanted is None:
            parents.pop()
        elif element is wanted:
            yield element
            parents[-1].remove(element)
            wanted = None
