"""Predicts the image that a Dockerfile builds, so that the rules for images serve Dockerfiles too."""

from imagelint.dockerfile.build import predict
from imagelint.dockerfile.options import BuildOptions

__all__ = ["BuildOptions", "predict"]
