"""What gets judged: an image, with how it is launched and the part of the configuration that speaks of it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from imagelint import specs
from imagelint.errors import InputError, UsageError
from imagelint.image.model import Image
from imagelint.launch import Launch
from imagelint.project.config import Configuration, Configurations, ImageEntry
from imagelint.project.failures import unreadable
from imagelint.project.files import STDIN, read_text
from imagelint.project.images import Images, saved, unseen
from imagelint.project.inputs import Input, expand, is_path
from imagelint.project.options import Hosts, Options, Reading
from imagelint.project.origins import pinned_to
from imagelint.results import Unreadable

_NAME_THE_IMAGE = "name it with --image, or its Dockerfile with --dockerfile"
_NAME_THE_DOCKERFILE = "pass --resolve-base to read it, or name its Dockerfile with --dockerfile or under [[images]]"


@dataclass
class Subject:
    input: Input
    # None for a launch spec in which no container uses a GPU.
    load: Callable[[], Image] | None
    config: Configuration
    entry: ImageEntry
    launch: Launch
    # Which container of a spec this is, or which of several builds of one Dockerfile.
    label: str | None = None
    # What a launch spec says of its host, and what was taken for granted in reading it.
    hints: Hosts = field(default_factory=Hosts)
    assumes: tuple[str, ...] = ()
    # What to do if the image of a launch spec turns out to be unseen.
    remedy: str = ""
    # The Dockerfile that findings may point into.
    dockerfile: str | None = None

    @property
    def title(self) -> str:
        return f"{self.input.name} ({self.label})" if self.label else self.input.name

    @cached_property
    def image(self) -> Image:
        """Read on first use, so that a wrong flag is refused before gigabytes are."""
        if self.load is None:
            raise InputError(f"no container in {self.input.name} asks for a GPU")
        return self.load()


def find_subjects(names: Iterable[str], options: Options) -> Iterator[Subject | Unreadable]:
    """One at a time, so that only one image is in memory. An input that is named twice comes once."""
    configs = Configurations(options.reading.config)
    images = Images(options.reading)
    names = list(dict.fromkeys(names))
    # A hook hands over every file that changed, whatever it is.
    is_handed = len(names) > 1 or "PRE_COMMIT" in os.environ
    seen: set[str] = set()
    for name in names:
        try:
            found = list(expand(name, options, configs))
        except Exception as error:
            found = [unreadable(name, error)]
        for each in found:
            if isinstance(each, Unreadable):
                yield each
            elif (key := os.path.abspath(each.name)) not in seen:
                seen.add(key)
                yield from _subjects(each, configs.governing(each.folder), options, images, is_handed)


def only_subject(name: str, options: Options) -> Subject:
    """For a command that speaks of one image."""
    found = list(find_subjects([name], options))
    if len(found) > 1:
        labels = ", ".join(each.title for each in found if isinstance(each, Subject))
        raise UsageError(f"{name} stands for several images ({labels}); name one image or one Dockerfile")
    if not found:
        raise InputError(f"{name} holds no image to look at")
    if isinstance(found[0], Unreadable):
        raise InputError(found[0].message)
    return found[0]


def _subjects(
    source: Input, config: Configuration, options: Options, images: Images, is_handed: bool
) -> Sequence[Subject | Unreadable]:
    if source.kind != "spec" and source.named and options.reading.image:
        options.notify(f"--image is for launch specs, and does nothing for {source.name}")
    if source.kind == "dockerfile":
        return _builds(source, config, options, images)
    if source.kind != "spec":
        return [_built(source, config, options, images)]
    is_alone = source.named and (source.name == STDIN or not is_handed)
    try:
        jobs = [job for job in specs.read_jobs(source.text, source.name) if job.uses_gpu]
    except specs.NotASpec as error:
        return [Unreadable(source.name, str(error))] if is_alone else []
    except Exception as error:
        matters = is_alone or re.search(r"(?i)gpu|nvidia|cuda|accelerator", source.text)
        return [unreadable(source.name, error)] if matters else []
    if not jobs:
        return [Subject(source, None, config, ImageEntry(), Launch())] if source.named else []
    # --image and --dockerfile are for the containers whose image is not known; if there are none, for all.
    wanting = [job for job in jobs if not job.image and not job.build] or jobs
    return [_container(source, job, config, options, images, flagged=job in wanting) for job in jobs]


def _builds(source: Input, config: Configuration, options: Options, images: Images) -> list[Subject]:
    entries = config.built_from(source.name) or [ImageEntry()]
    if stage := options.reading.stage:
        entries = [entry for entry in entries if entry.stage == stage] or entries[:1]
    entries = [_with_flags(entry, options.reading) for entry in entries]
    return [
        Subject(
            source,
            partial(images.predicted, source.name, source.text, config, entry),
            config,
            entry,
            options.launch.overrides,
            label=_build_label(entry, entries) if len(entries) > 1 else None,
            dockerfile=source.name,
        )
        for entry in entries
    ]


def _build_label(entry: ImageEntry, entries: list[ImageEntry]) -> str:
    if entry.tags:
        return entry.tags[0]
    if entry.stage and [each.stage for each in entries].count(entry.stage) == 1:
        return f"stage {entry.stage}"
    return f"build {entries.index(entry) + 1}"


def _built(source: Input, config: Configuration, options: Options, images: Images) -> Subject:
    reading = options.reading
    entries = config.built_from(reading.dockerfile) if reading.dockerfile else []
    entry = config.tagged(source.name.removeprefix("docker://").removeprefix("docker-daemon:"))
    entry = _with_flags(entry or next(iter(entries), ImageEntry()), reading)

    def load() -> Image:
        text = reading.dockerfile and read_text(reading.dockerfile)
        if source.kind == "inspection":
            image = saved(source.name, source.text)
        else:
            image = source.piped or images.built(source.name, entry.platform)
        if reading.dockerfile is None or text is None:
            return image
        from imagelint.project.attribution import attribute

        return attribute(image, reading.dockerfile, text, entry.stage)

    return Subject(source, load, config, entry, options.launch.overrides, dockerfile=reading.dockerfile)


def _container(
    source: Input, job: specs.Job, config: Configuration, options: Options, images: Images, *, flagged: bool
) -> Subject:
    reading = options.reading if flagged else options.reading._replace(image=None, dockerfile=None)
    reference = reading.image or job.image
    entry = (config.tagged(reference) if reference else None) or ImageEntry()
    build = None if reading.image or reading.dockerfile else job.build
    if reading.dockerfile:
        entry = next(iter(config.built_from(reading.dockerfile)), ImageEntry(reading.dockerfile))
    elif build:
        entry = next(iter(config.built_from(build.dockerfile)), entry)
        entry = entry._replace(
            dockerfile=build.dockerfile, context=build.context, stage=build.stage, build_args=build.args
        )
    entry = _with_flags(entry._replace(platform=job.host.platform or entry.platform), reading)

    def load() -> Image:
        if build and build.inline is not None:
            return pinned_to(images.predicted(source.name, build.inline, config, entry), job.origin)
        if entry.dockerfile:
            return images.predicted(entry.dockerfile, None, config, entry)
        if reference is None:
            held = f"is held in {job.image_variable}" if job.image_variable else "is not named"
            return unseen(f"the image {held}", job.origin)
        if reading.image and _names_a_source(reading.image):
            return images.shared(reading.image, entry.platform)
        return images.named(reference, job.origin, config, entry.platform)

    host = job.host
    return Subject(
        source,
        load,
        config,
        entry,
        _overridden(job.launch, options.launch.overrides),
        label=job.label,
        hints=Hosts(host.drivers, host.gpus, (host.runs_on,) if host.runs_on else ()),
        assumes=job.assumes,
        remedy=_NAME_THE_DOCKERFILE if reference else _NAME_THE_IMAGE,
        dockerfile=None if build and build.inline is not None else entry.dockerfile,
    )


def _names_a_source(name: str) -> bool:
    """An archive, a layout, or a reference with a prefix such as docker://, which asks for the real image."""
    from imagelint.sources.sniff import has_source_prefix

    return has_source_prefix(name) or is_path(name) or os.path.isfile(name)


def _with_flags(entry: ImageEntry, flags: Reading) -> ImageEntry:
    return entry._replace(
        context=flags.context or entry.context,
        stage=flags.stage or entry.stage,
        build_args={**entry.build_args, **flags.build_args},
        platform=flags.source.platform or entry.platform,
    )


def _overridden(spec: Launch, flags: Launch) -> Launch:
    """What a flag sets no longer points at the spec's line."""
    given = {"command": flags.command, "args": flags.args, "user": flags.user}
    replaced = {key for key, value in given.items() if value is not None} | {f"env.{name}" for name in flags.env}
    return replace(
        spec,
        command=spec.command if flags.command is None else flags.command,
        args=spec.args if flags.args is None else flags.args,
        user=flags.user or spec.user,
        workdir=flags.workdir or spec.workdir,
        env={**spec.env, **flags.env},
        mounts=(*spec.mounts, *flags.mounts),
        origins={key: origin for key, origin in spec.origins.items() if key not in replaced},
    )
