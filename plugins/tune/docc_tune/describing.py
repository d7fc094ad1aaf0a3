"""The record of a nest, without its trials. Making one builds and runs nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from attrs import evolve

from docc.choices import Choice, Part
from docc.ir import SDFG
from docc.tuning import Workload
from docc_sdk.native.cache import digest
from docc_tune.learning.features import features, form_digest, normal_form
from docc_tune.machines import Descriptor
from docc_tune.pipeline import Pipeline
from docc_tune.search.space import Space
from docc_tune.sizes import size_symbols
from docc_tune.store.records import NestRecord


def describe(pipeline: Pipeline, sdfg: SDFG, values: Mapping[str, int]) -> NestRecord:
    session = pipeline.session([Part()])
    session.is_surveying = True
    pipeline.scheduled(sdfg, session)
    record = outline(pipeline.workload, pipeline.machine, sdfg, values)
    return with_choices(record, session.asked.values())


def outline(
    workload: Workload, machine: Descriptor, sdfg: SDFG, values: Mapping[str, int]
) -> NestRecord:
    """All but the choices that the scheduler has for the nest."""
    normal = normal_form(sdfg)
    form, found = form_digest(normal), features(normal, values, machine)
    sizes = {name: values[name] for name in size_symbols(sdfg) if name in values}
    record = NestRecord(
        "", form, sdfg.name, machine, workload.target, workload.strict, sizes, found
    )
    return evolve(record, key=_key(record, machine))


def with_choices(record: NestRecord, asked: Iterable[Choice]) -> NestRecord:
    offered = {f"choice.{each.name}": 1.0 for each in Space(asked).choices}
    return evolve(record, features={**record.features, **offered})


def problem_key(record: NestRecord) -> str:
    """Like the record's key, but the same on every machine."""
    return _key(record, None)


def _key(record: NestRecord, machine: Descriptor | None) -> str:
    classes = [round(math.log2(abs(size) + 1)) for size in record.sizes.values()]
    kind, scale = machine and machine.key, round(record.features["work"])
    return digest(repr((record.form, kind, record.target, record.strict, classes, scale)))[:16]
