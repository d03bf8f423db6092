import pytest

from ge_mlir import GeError
from ge_mlir.frontends.protobuf import Schema, read_binary, read_textual

SCHEMA = Schema(
    "test",
    {
        "Tree": "1 name string, 2 child Tree*, 3 leaf_by_name map<string Leaf>, 4 sizes int64*",
        "Leaf": "1 data bytes, 2 count int32, 3 colour Colour",
    },
    enums={"Colour": {"RED": 1, "NONE": 0}},
)


def test_large_bytes_stay_in_the_file(tmp_path):
    large = bytes(range(256)) * 1000
    leaves = {"large": SCHEMA.Leaf(data=large, count=0), "small": SCHEMA.Leaf(data=b"ab")}
    tree = SCHEMA.Tree(name="root", child=[SCHEMA.Tree(leaf_by_name=leaves)], sizes=[-1, 2])
    (tmp_path / "tree").write_bytes(tree.SerializeToString())

    read, blobs = read_binary(SCHEMA.Tree, tmp_path / "tree", "tree")

    assert read.ByteSize() < 100
    assert list(read.sizes) == [-1, 2]
    found = read.child[0].leaf_by_name
    assert blobs[found["large"].data].tobytes() == large
    assert blobs[found["small"].data].tobytes() == b"ab"
    assert found["large"].HasField("count") and not found["small"].HasField("count")


def test_text_skips_undeclared_fields(tmp_path):
    text = 'other { a: 1 } leaf_by_name { key: "k" value { colour: RED } } sizes: [1, 2]'
    (tmp_path / "tree").write_text(text)
    read, _ = read_textual(SCHEMA.Tree, tmp_path / "tree", "tree")
    assert (read.leaf_by_name["k"].colour, list(read.sizes)) == (1, [1, 2])


@pytest.mark.parametrize(
    ("read", "content"),
    [(read_binary, b"\x0a\x05ab"), (read_textual, b"name: {"), (read_textual, b"child {" * 5000)],
)
def test_damage_names_the_file(tmp_path, read, content):
    (tmp_path / "tree").write_bytes(content)
    with pytest.raises(GeError, match="tree' is a damaged tree file"):
        read(SCHEMA.Tree, tmp_path / "tree", "tree")
