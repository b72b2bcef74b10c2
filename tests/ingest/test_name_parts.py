import re

import numpy as np
import pyarrow as pa

from geomoat.ingest.names import Names

LAST_NUMBER = re.compile(r"(.*\D|)(\d{1,15})([\W_]\D*|[cxyCXY]|)")


def test_names_come_apart_at_their_last_number():
    rng, pieces = np.random.default_rng(0), ["a", "é", "x", "_", "-", "/", "0", "12", "1234567", "mp4"]
    texts = ["".join(rng.choice(pieces, rng.integers(7))) for _ in range(2000)]
    names = Names(pa.array(texts), np.arange(len(texts)))
    for _ in range(3):
        found = [text and LAST_NUMBER.fullmatch(text) for text in texts]
        texts = [each[1] if each else None for each in found]
        assert names.number.tolist() == [int(each[2]) if each else -1 for each in found]
        assert names.digits.tolist() == [len(each[2]) if each else 0 for each in found]
        names = names.rest
        assert names.texts.to_pylist() == texts
