"""Images inside Parquet, as Hugging Face stores them: the file's bytes and its name, declared in the schema."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def embedded(files: Sequence[Path | None]) -> pa.Array:
    """The files as a column of images. Only the base name goes with the bytes, so that no local path is published."""
    return pa.array([{"bytes": file.read_bytes(), "path": file.name} if file else None for file in files], IMAGE)


def declaring_images(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    """The schema with these columns declared as images, unless it already says what they are."""
    metadata = schema.metadata or {}
    declared = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features") or {}
    features = {name: {"_type": "Image"} for name in names} | declared
    kept = {name: features[name] for name in schema.names if name in features}
    return schema.with_metadata(metadata | {b"huggingface": json.dumps({"info": {"features": kept}})})
