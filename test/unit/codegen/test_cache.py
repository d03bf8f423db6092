import os

from support.graphs import assert_native_matches, normal

from ge_mlir.codegen.llvm import compiler
from ge_mlir.codegen.llvm.cache import ObjectCache
from ge_mlir.dialects.ascend import ops


def run(folder):
    assert_native_matches(lambda b, x: b(ops.Exp, x), normal(40), cache_dir=folder)


def test_a_cached_kernel_is_not_compiled_again(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.delattr(compiler, "object_code")
    run(tmp_path)


def test_a_damaged_entry_is_replaced(tmp_path):
    run(tmp_path)
    whole = {path: path.read_bytes() for path in tmp_path.rglob("*.o")}
    for path, data in whole.items():
        path.write_bytes(data[:100] + bytes(len(data) - 100))
    run(tmp_path)
    assert any(path.read_bytes() == data for path, data in whole.items())


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").write_text("")
    run(tmp_path / "file")


def test_trimming_keeps_what_was_used_last(tmp_path):
    cache = ObjectCache(tmp_path, limit=250)
    for age, key in enumerate("abc"):
        cache.put(key, bytes(100))
        os.utime(tmp_path / "kernels" / f"{key}.o", (age, age))
    cache.get("a")
    cache.trim()
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


def test_threads_compile_the_same_code_as_one(tmp_path):
    def layers(b, x):
        return [b(op, x) for op in (ops.Exp, ops.Tanh, ops.Erf, ops.Log1p, ops.Sigmoid)]

    files = []
    for threads in (1, 4):
        folder = tmp_path / str(threads)
        assert_native_matches(layers, abs(normal(40)), cache_dir=folder, threads=threads)
        files.append({path.name: path.read_bytes() for path in folder.rglob("*.o")})
    common = files[0].keys() & files[1].keys()
    assert len(common) >= 5
    assert all(files[0][name] == files[1][name] for name in common)
