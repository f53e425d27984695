"""The environment variables that runtimes and the loader give a meaning to."""

LIBRARY_PATH = "LD_LIBRARY_PATH"
# What a container gets where its image sets no PATH.
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
# Its values that pass no GPU in.
NO_DEVICES = ("", "void", "none")
