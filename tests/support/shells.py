"""Trees and worlds for the tests of the shell interpreter."""

from imagelint.image.nodes import File, Link
from imagelint.image.origin import NOWHERE
from imagelint.image.tree import TreeEditor
from imagelint.shell.interpreter import run
from imagelint.shell.world import Outcome, World


def tree_of(files):
    """A tree from paths: a text makes an executable file, "-> target" a link, None a folder; a node stands as it is."""
    tree = TreeEditor()
    for path, content in files.items():
        if content is None:
            tree.open_directory(path)
        elif not isinstance(content, str):
            tree.put(path, content)
        elif content.startswith("-> "):
            tree.put(path, Link(NOWHERE, content[3:]))
        else:
            tree.put(path, File(size=len(content.encode()), executable=True, text=content))
    return tree


class Recorder(World):
    """Keeps the commands that the interpreter hands over, and what it could not follow."""

    def __init__(self, files=None, **traits):
        super().__init__(tree_of(files or {}))
        self.commands = []
        self.losses = []
        vars(self).update(traits)

    def run(self, command):
        self.commands.append(command)
        return Outcome()

    def lost(self, reason):
        self.losses.append(reason)

    def follow(self, script, shell="bash", env=None, cwd="/"):
        return run(self, (shell, "-c", script), env or {}, cwd, capture=True)
