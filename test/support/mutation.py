"""Seeded damage to valid files. A reader must answer it with a result or a `GeError`."""

import random
import re
import warnings

import ge_mlir as ge

_BYTES = (0, 1, 2, 0x7F, 0x80, 0xFF)
_WORDS = (b"0", b"-1", b"1", b"7", b"99999999999", b"1.5", b'""', b"[]", b"x", b"null", b"")


def mutated_bytes(data, generator):
    """Mostly changes in place, as those leave a binary file's framing intact."""
    data, at = bytearray(data), generator.randrange(len(data))
    match generator.randrange(10):
        case 0:
            del data[at : generator.choice((at + 1, at + 16, len(data)))]
        case 1:
            data[at:at] = data[generator.randrange(len(data)) :][:16]
        case 2 | 3 | 4:
            data[at] = generator.choice(_BYTES)
        case _:
            data[at] ^= 1 << generator.randrange(7)
    return bytes(data)


def mutated_text(data, generator):
    """Replaces a word or a number, which mostly leaves the syntax intact."""
    if generator.random() < 0.2:
        return mutated_bytes(data, generator)
    words = list(re.finditer(rb"-?[\w.]+", data))
    start, end = generator.choice(words).span()
    word = generator.choice((generator.choice(words)[0], generator.choice(_WORDS)))
    return data[:start] + word + data[end:]


def assert_survives(path, read=ge.load, mutate=mutated_bytes, count=100):
    """Damage the file at `path` in `count` ways, calling `read(path)` after each."""
    original, refused = path.read_bytes(), 0
    read(path)
    for seed in range(count):
        path.write_bytes(mutate(original, random.Random(seed)))
        try:
            with warnings.catch_warnings(action="ignore"):
                read(path)
        except ge.GeError:
            refused += 1
        except Exception as error:
            raise AssertionError(f"mutation {seed} of {path.name} raised {error!r}") from error
    path.write_bytes(original)
    assert refused, "no damage was noticed"
