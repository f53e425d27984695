"""The rules, one a file, and the judge that applies them over a target's hosts."""

from imagelint.checks.judging import judge
from imagelint.checks.registry import RULES
from imagelint.checks.tracing import Trace, trace

__all__ = ["RULES", "Trace", "judge", "trace"]
