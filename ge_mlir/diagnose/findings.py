"""A report's verdict, in a few sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ge_mlir.core.errors import format_bytes, quote_names


def format_ms(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds < 100 else f"{milliseconds:,.0f} ms"


def _nodes(names: Sequence[str]) -> str:
    return f"{len(names)} node{'s' * (len(names) != 1)}"


def _listed(names: Sequence[str]) -> str:
    return f"{_nodes(names)}: {quote_names(names, limit=3)}"


def _worst(outputs: Sequence[Mapping[str, Any]]) -> str:
    worst = max(outputs, key=lambda row: float("inf") if row["error"] is None else row["error"])
    if worst["error"] is None:
        return f"{worst['name']!r} has infinities, NaNs or another shape"
    return f"{worst['name']!r} has cosine {worst['cosine']:.6f} and error {worst['error']:.2g}"


def is_ready(data: Mapping[str, Any]) -> bool:
    if data["unsupported"] or data["overflow"] or data["failures"] or not data["memory"]["fits"]:
        return False
    return all(row["ok"] for row in data["outputs"])


def findings(data: Mapping[str, Any]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for row in data["unsupported_reasons"]:
        by_reason.setdefault(row["what"], []).append(row["node"])
    for what, names in by_reason.items():
        yield f"Unsupported: {what if what.isprintable() else repr(what)}, in {_listed(names)}."
    if memory := data["memory"]:
        needed, held = format_bytes(memory["total_bytes"]), format_bytes(memory["chip_bytes"])
        yield from _accuracy(data)
        yield f"Memory: {needed} {'fits in' if memory['fits'] else 'does not fit in'} {held}."
        if data["ai_cpu"]:
            yield f"On the AI CPU, which is slow: {_listed([r['node'] for r in data['ai_cpu']])}."
        yield f"Latency on the chip: {format_ms(data['estimate']['latency_ms'])} (an estimate)."


def _accuracy(data: Mapping[str, Any]) -> Iterator[str]:
    if data["overflow"]:
        yield f"Overflow in {_listed(data['overflow'])}."
    yield from (f"A run failed: {failure}." for failure in data["failures"])
    if outputs := data["outputs"]:
        verb = "meet" if all(row["ok"] for row in outputs) else "miss"
        yield f"Outputs {verb} the tolerance (cosine {data['tolerance']}): {_worst(outputs)}."
        if {row["run"] for row in outputs if not row["ok"]} == {"unfused"}:
            yield "Our fusion hides that, but the real compiler may not fuse the same way."
    if data["clamped"]:
        yield f"Constants were clamped to the 16-bit range in {_listed(data['clamped'])}."
    if (cure := data["cure"]) and cure["found"]:
        share = cure["reduced_matmul_share"]
        stays = "" if share is None else f", and {share:.0%} of matmul work stays in 16 bits"
        kept = _nodes(data["keep_fp32"])
        yield f"Cure: keep {kept} in fp32. In a run, {_worst(cure['outputs'])}{stays}."
    elif cure:
        yield "No list of nodes to keep cures it. If the model has 16-bit types, export it in fp32."
