"""SmolLM2-135M-Instruct answers a prompt: python examples/generate.py "Why is the sky blue?"

It needs torch and transformers. One compiled model takes any number of new tokens, so it reads the
prompt and then decodes. The KV cache is in buffers, which become variables on the device.
"""

import argparse
import sys
import time
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, StaticCache

import ge_mlir as ge

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Step(torch.nn.Module):
    """From tokens, and the position of the first of them, to the likeliest next token."""

    def __init__(self, model: PreTrainedModel, capacity: int) -> None:
        super().__init__()
        self.model, config = model, model.config
        self.cache = StaticCache(config, max_cache_len=capacity)
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        self.cache.early_initialization(1, heads, depth, model.dtype, model.device)
        for number, layer in enumerate(self.cache.layers):
            self.register_buffer(f"keys{number}", layer.keys)
            self.register_buffer(f"values{number}", layer.values)

    def forward(self, tokens: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        for layer in self.cache.layers:
            layer.cumulative_length = start.clone()
        logits = self.model(tokens, cache=self.cache, logits_to_keep=1).logits
        return logits.argmax(-1)


def compile_step(model: PreTrainedModel, capacity: int, **options: object) -> ge.Model:
    """`capacity` is the most tokens that a prompt and its answer may have together."""
    example = torch.zeros(1, 2, dtype=torch.int64), torch.tensor(0)
    shapes = {1: torch.export.Dim.DYNAMIC}, None
    program = torch.export.export(Step(model, capacity), example, dynamic_shapes=shapes)
    return ge.compile(program, **options)


def generate(
    step: ge.Model, prompt: Sequence[int], count: int, stop: Collection[int] = ()
) -> Iterator[int]:
    """Up to `count` greedy tokens."""
    tokens, start = np.array([prompt]), 0
    for _ in range(count):
        (following,) = step.run([tokens, np.array(start)]).values()
        if following.item() in stop:
            return
        yield following.item()
        tokens, start = following, start + tokens.shape[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="What does a compiler do?")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    chat = [{"role": "user", "content": args.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    print("compiling", file=sys.stderr)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    step = compile_step(model, len(prompt) + args.tokens)

    answer, shown, began = [], 0, time.perf_counter()
    for token in generate(step, prompt, args.tokens, stop=[tokenizer.eos_token_id]):
        answer.append(token)
        text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")  # half a character
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print(flush=True)
    print(f"{len(answer) / (time.perf_counter() - began):.1f} tokens/s", file=sys.stderr)


if __name__ == "__main__":
    main()
