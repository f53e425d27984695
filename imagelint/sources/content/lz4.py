"""The start of an LZ4 block. The libraries decode only whole blocks, and a cubin's first bytes are all we need."""


def lz4_head(block: bytes, count: int) -> bytes:
    """The first `count` bytes that `block` decodes to, or fewer if it is cut off or damaged."""
    out = bytearray()
    at = 0
    while at < len(block) and len(out) < count:
        token = block[at]
        literals, at = _length(block, at + 1, token >> 4)
        out += block[at : at + literals]
        at += literals
        distance = int.from_bytes(block[at : at + 2], "little")
        if at + 2 > len(block) or not 0 < distance <= len(out):
            break
        length, at = _length(block, at + 2, token & 15)
        length = min(length + 4, count)
        start = len(out) - distance
        # A match longer than its distance repeats what it has just copied.
        out += (out[start : start + length] * (length // distance + 1))[:length]
    return bytes(out[:count])


def _length(block: bytes, at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more and at < len(block):
        length += block[at]
        more = block[at] == 255
        at += 1
    return length, at
