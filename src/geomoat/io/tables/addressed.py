"""Parquet at an address, such as s3://bucket/tiles: one file, or a folder of shards."""

import pyarrow as pa

from geomoat.io.datasets.hub import HubFolder
from geomoat.io.storage import Address
from geomoat.io.tables.parquet import SUFFIXES, ParquetSource
from geomoat.model.errors import InputError


def open_address(uri: str) -> ParquetSource:
    """The Parquet file or the folder of shards at a URI, such as s3://bucket/tiles."""
    try:
        address = Address.parse(uri)
        if address.is_file():
            stored = ParquetSource(address) if address.path.lower().endswith(SUFFIXES) else None
        else:
            shards = [path for path in address.files() if path.lower().endswith(".parquet")]
            stored = HubFolder.of_shards(address, shards) if shards else None
    except (pa.ArrowException, OSError, ImportError) as error:
        raise InputError(f"{uri} cannot be opened ({error}). Check the address, or copy the files here.") from error
    if stored is None:
        raise InputError(f"{address} is not Parquet, which is all that is read from an address. Give a local path.")
    return stored
