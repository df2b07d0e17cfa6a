"""Workbooks are zip archives of XML. A changed one keeps every other member as it is."""

import copy
import io
import zipfile
from collections.abc import Mapping
from typing import Any

from boltztune.files.source import InputFile


def member_xml(source: InputFile, name: str) -> Any:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    return etree.fromstring(zipfile.ZipFile(source.stream()).read(name), parser)


def with_members(source: InputFile, roots: Mapping[str, Any]) -> bytes:
    from lxml import etree

    old, written = zipfile.ZipFile(source.stream()), io.BytesIO()
    with zipfile.ZipFile(written, "w") as new:
        for member in old.infolist():
            if (root := roots.get(member.filename)) is None:
                content = old.read(member)
            else:
                content = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True)
            new.writestr(copy.copy(member), content)
    return written.getvalue()
