"""Any arrays come back from both stored forms, and no change to their bytes gives other arrays."""

import msgspec
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from w2v_stream.storage import archive, blocks
from w2v_stream.storage.blocks import DamagedError, Manifest

ARRAY = arrays(st.sampled_from(["?", "u1", "<i8", "<f4"]), array_shapes(min_side=0, max_dims=2, max_side=4))
ARRAYS = st.dictionaries(st.text(max_size=2), ARRAY, min_size=1, max_size=3)
DAMAGE = st.tuples(st.integers(0, 9999), st.integers(0, 4), st.binary(max_size=4))


def described(named):
    return [(name, array.dtype, array.shape, array.tobytes()) for name, array in named.items()]


def damaged(data, place, length, replacement):
    start = place % len(data)
    changed = data[:start] + replacement + data[start + length :]
    assume(not changed.startswith(data))
    return changed


@settings(max_examples=50)
@given(ARRAYS, DAMAGE)
def test_a_file_comes_back_whole_or_not_at_all(tmp_path_factory, named, damage):
    archive.write(path := tmp_path_factory.getbasetemp() / "damage.w2v", "about", named)
    assert described(archive.read(path, Manifest[str])[1]) == described(named)
    path.write_bytes(damaged(path.read_bytes(), *damage))
    with pytest.raises(DamagedError):
        archive.read(path, Manifest[str])


@settings(max_examples=50)
@given(ARRAYS, st.booleans(), DAMAGE)
def test_blocks_come_back_whole_or_not_at_all(named, is_compressed, damage):
    manifest, parts = blocks.split("about", named, compressed=named if is_compressed else ())
    manifest, parts = blocks.decode(msgspec.json.encode(manifest), Manifest[str], "here"), list(map(bytes, parts))
    assert described(blocks.join(manifest, parts, "here")) == described(named)
    for at, part in enumerate(parts):
        for instead in ([damaged(part, *damage)], [None], []):
            with pytest.raises(DamagedError):
                blocks.join(manifest, parts[:at] + instead + parts[at + 1 :], "here")
