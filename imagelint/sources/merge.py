"""Layers applied one upon another, as the OCI image specification has it."""

from collections.abc import Iterable
from functools import cached_property

from imagelint.image.nodes import Directory, File, Link, Node
from imagelint.image.origin import Origin
from imagelint.image.tree import FileTree, TreeEditor
from imagelint.sources.content.describe import PLAIN_FILES
from imagelint.sources.layer import Changes, Entry, Folder, HardLink
from imagelint.sources.meter import check_entries


def merge(layers: Iterable[tuple[Changes, Origin]]) -> FileTree:
    """The tree is changed in place, which is safe because nobody else has seen it yet."""
    tree = TreeEditor()
    entries = 0
    for changes, origin in layers:
        entries = _Application(tree, changes, origin, entries).apply()
    return tree.freeze()


class _Application:
    def __init__(self, tree: TreeEditor, changes: Changes, origin: Origin, entries: int) -> None:
        self._tree = tree
        self._changes = changes
        self._origin = origin
        self._entries = entries
        self._shared: dict[int, Node] = {id(file): file._replace(origin=origin) for file in PLAIN_FILES}
        # Folders by the path that the layer names them by, until something on the way to one may have changed.
        self._opened: dict[str, Directory] = {}

    def apply(self) -> int:
        """Returns how many entries the layers have made so far."""
        self._remove_whited_out()
        for folder, entries in self._changes.runs:
            self._count(len(entries))
            present = (self._opened.get(folder) or self._open(folder)).entries
            if not present and self._fill(present, entries):
                continue
            for name, entry in entries.items():
                old = present.get(name)
                present[name] = new = self._shared.get(id(entry)) or self._node(entry, old)
                if new is not old and old is not None and (type(old) is not File or type(new) is not File):
                    self._opened.clear()
                if type(new) is Directory:
                    self._opened[f"{folder}/{name}"] = new
        return self._entries

    def _fill(self, empty: dict[str, Node], entries: dict[str, Entry]) -> bool:
        """Most runs put only plain files into a new folder, which needs no look at each."""
        nodes = list(filter(None, map(self._shared.get, map(id, entries.values()))))
        if len(nodes) == len(entries):
            empty.update(zip(entries, nodes, strict=True))
        return bool(empty)

    def _remove_whited_out(self) -> None:
        """A whiteout hides only what lower layers hold, wherever it stands in its own, so these go first."""
        for folder, name in self._changes.whiteouts:
            found = self._tree.find(folder)
            if found and isinstance(found.node, Directory) and not self._is_past_replaced_link(folder, found.path):
                if name:
                    found.node.entries.pop(name, None)
                else:
                    found.node.entries.clear()

    def _is_past_replaced_link(self, folder: str, real_path: str) -> bool:
        """A layer that turns a link into a folder marks that folder opaque, and does not mean the link's target."""
        path = folder if real_path != folder else ""
        while path:
            found = self._tree.find(path, follow=False)
            if found and isinstance(found.node, Link) and path in self._own_folders:
                return True
            path = path.rpartition("/")[0]
        return False

    @cached_property
    def _own_folders(self) -> set[str]:
        runs = self._changes.runs
        return {f"{folder}/{name}" for folder, run in runs for name, entry in run.items() if type(entry) is Folder}

    def _open(self, folder: str) -> Directory:
        """Links on the way are followed inside the root, and folders that the layer left out are made."""
        here = self._tree.root
        for name in filter(None, self._tree.real_path(folder).split("/")):
            child = here.entries.get(name)
            if not isinstance(child, Directory):
                self._count(1)
                child = here.entries[name] = Directory(self._origin)
            here = child
        self._opened[folder] = here
        return here

    def _node(self, entry: Entry, old: Node | None) -> Node:
        if isinstance(entry, Folder):
            # Folder over folder merges, and keeps the origin of the layer that brought it.
            directory = old if isinstance(old, Directory) else Directory(self._origin)
            directory.mode, directory.owner = entry
            return directory
        if isinstance(entry, HardLink):
            found = self._tree.find(entry.target, follow=False)
            if found is None or isinstance(found.node, Directory):
                return File(self._origin, unknown="it is a hard link to a file that the image does not hold")
            entry = found.node
            if type(entry) is File and entry.origin is self._origin:
                return entry
        return entry._replace(origin=self._origin)

    def _count(self, entries: int) -> None:
        self._entries += entries
        check_entries(self._entries)
