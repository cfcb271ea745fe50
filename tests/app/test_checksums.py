import gzip

import numpy as np
import pytest

from bids_app.engine.checksums import checksum_of

NOISE = np.random.default_rng(0).bytes(10_000_000)


def in_two_parts(content):
    return gzip.compress(content[:-100], 0, mtime=0) + gzip.compress(content[-100:], 0, mtime=0)


@pytest.mark.parametrize(
    ("content", "pack"),
    [
        (NOISE[:100_000], bytes),
        (NOISE, lambda content: gzip.compress(content, 0, mtime=0)),
        (NOISE[:100_000], in_two_parts),
        (bytes(len(NOISE)), bytes),
    ],
    ids=["small", "packed", "packed in parts", "large and sparse"],
)
def test_one_changed_byte_shows_and_another_name_does_not(tmp_path, content, pack):
    edited = bytearray(content)
    edited[20_000] ^= 1
    for name, data in {"a": content, "copy": content, "edited": edited}.items():
        (tmp_path / name).write_bytes(pack(data))
    first, copy, other = (checksum_of(tmp_path / name) for name in ("a", "copy", "edited"))
    assert first == copy != other and first.is_complete


def test_large_images_of_one_size_are_told_apart_by_samples(tmp_path):
    (tmp_path / "a").write_bytes(NOISE)
    (tmp_path / "b").write_bytes(NOISE[:5000] + NOISE[:4999:-1])
    first, second = checksum_of(tmp_path / "a"), checksum_of(tmp_path / "b")
    assert first.text != second.text and not first.is_complete
