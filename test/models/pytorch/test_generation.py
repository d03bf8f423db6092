"""`load_decoder`, `ge-generate` and the report on a text, with tiny random models against eager."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file
from support.tiny_decoders import VOCABULARY, eager_logits, tiny_decoder

import ge_mlir as ge
from ge_mlir.adapters.generation import Tokenizer, load_decoder
from ge_mlir.adapters.generation.sampling import Sampling
from ge_mlir.diagnose.language_model import Predictions
from ge_mlir.tools import generate, report

IDS = np.random.default_rng(0).integers(3, VOCABULARY, 300).tolist()
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}\n"
    "  {% generation %}{{ m.role }}: {{ m.content | tojson }}"
    "{% endgeneration %}{% endfor %}{% if add_generation_prompt %} answer:{% endif %}"
)
TEXT = "the quick brown fox jumps over the lazy dog, and the café <closes>. "


def _tokenizer():
    rules = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    rules.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    rules.decoder = tokenizers.decoders.ByteLevel()
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=48, special_tokens=[*special.values()])
    rules.train_from_iterator([TEXT], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=rules, chat_template=TEMPLATE, **special
    )


@pytest.fixture(scope="module")
def llama():
    return tiny_decoder("llama")


@pytest.fixture(scope="module")
def folder(llama, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny-0.1B")
    llama.save_pretrained(path)
    _tokenizer().save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def decoder(folder, store):
    return load_decoder(folder, threads=1, cache_dir=store)


def _eager_tokens(model, prompt, count):
    settings = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None}
    return model.generate(torch.tensor([prompt]), **settings)[0, len(prompt) :].tolist()


def _answers(decoder, prompts, *args, **sampling):
    pairs = list(decoder.generate_batch(prompts, *args, **sampling))
    return [[token for index, token in pairs if index == own] for own in range(len(prompts))]


@pytest.mark.parametrize("kind", ["gpt2", "qwen3", "gemma2", "phi3", "mixtral", "deepseek_v3"])
def test_an_architecture_matches_eager(kind, tmp_path):
    (model := tiny_decoder(kind)).save_pretrained(tmp_path)
    decoder = load_decoder(tmp_path, threads=1, cache_dir=tmp_path)
    np.testing.assert_allclose(decoder.logits(IDS), eager_logits(model, IDS), atol=1e-4)
    prompts = [IDS[:9], IDS[9:10]]
    assert _answers(decoder, prompts, 12) == [_eager_tokens(model, each, 12) for each in prompts]


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("gpt_neo", {}),  # counts its window from the cache's last slot
        ("bart", {}),  # counts padding among the positions
        ("roberta", {}),  # does not count positions from 0
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
    ],
)
def test_what_a_models_code_takes_for_granted_is_found_out(kind, changes, tmp_path):
    (model := tiny_decoder(kind, **changes)).save_pretrained(tmp_path)
    decoder = load_decoder(tmp_path, threads=1, cache_dir=tmp_path)
    np.testing.assert_allclose(decoder.logits(IDS), eager_logits(model, IDS), atol=1e-4)
    prompts = [IDS[:19], IDS[19:20], IDS[20:39]]
    for prompt, answer in zip(prompts, _answers(decoder, prompts, 6)):
        likeliest = eager_logits(model, prompt + answer[:-1]).argmax(axis=1)
        assert answer == likeliest[len(prompt) - 1 :].tolist()


def test_a_model_that_no_cache_can_serve_is_refused(tmp_path):
    tiny_decoder("dory").save_pretrained(tmp_path)
    with pytest.raises(ge.GeError, match="logits change when tokens come one by one"):
        load_decoder(tmp_path, cache_dir=tmp_path)


def test_a_failed_export_is_a_short_error(folder, tmp_path, monkeypatch, capfd):
    def depends_on_data(self, x):
        return x if x.isfinite().all() else -x

    monkeypatch.setattr(
        transformers.models.llama.modeling_llama.LlamaMLP, "forward", depends_on_data
    )
    assert generate.main([str(folder), "the fox", "--cache-dir", str(tmp_path)]) == 1
    error, hint = capfd.readouterr().err.splitlines()
    assert "PyTorch cannot export it" in error and "torch.compile" in hint


def test_greedy_tokens_equal_eagers_as_the_cache_grows(llama, decoder):
    for prompt in (IDS[:1], IDS[:64], IDS[:257]):
        expected = _eager_tokens(llama, prompt, 70)
        assert len(set(expected)) > 10
        assert list(decoder.generate(prompt, 70)) == expected


def test_a_batch_and_interleaved_calls_give_what_each_gives_alone(decoder):
    prompts, sampling = [IDS[:3], IDS[3:290], IDS[290:]], {"temperature": 0.8, "seed": 5}
    streams = [decoder.generate(prompt, 20, **sampling) for prompt in prompts]
    alone = list(map(list, zip(*zip(*streams))))
    assert alone[0] != list(decoder.generate(prompts[0], 20))
    stop = alone[0][4]
    cut = [answer[: answer.index(stop)] if stop in answer else answer for answer in alone]
    assert len(set(map(len, cut))) > 1
    assert _answers(decoder, prompts, 20, [stop], **sampling) == cut


def test_sampling_is_that_of_transformers():
    logits = np.random.default_rng(1).normal(size=200).astype(np.float32)
    steps = transformers.LogitsProcessorList(
        [
            transformers.RepetitionPenaltyLogitsProcessor(1.3),
            transformers.TemperatureLogitsWarper(0.7),
            transformers.TopKLogitsWarper(50),
            transformers.TopPLogitsWarper(0.9),
            transformers.MinPLogitsWarper(0.05),
        ]
    )
    expected = steps(torch.tensor([IDS[:40]]), torch.tensor(logits[None])).softmax(-1)[0]
    actual = Sampling(0.7, 50, 0.9, 0.05, 1.3).probabilities(logits, IDS[:40])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_a_full_context_is_an_error(folder, store, decoder):
    small = load_decoder(folder, context=16, cache_dir=store)
    assert len(list(small.generate(IDS[:10], 6))) == 6
    with pytest.raises(ge.GeError, match="context of 16 tokens is full: the prompt has 10, and"):
        small.generate(IDS[:10], 7)
    given = []
    with pytest.raises(ge.GeError, match="context of 16 tokens is full"):
        given.extend(small.generate(IDS[:10], 100, stop=[VOCABULARY]))
    assert len(given) == 6
    with pytest.warns(ge.GeWarning, match="only 512 positions"):
        assert load_decoder(folder, context=600, cache_dir=store).context == 512


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ([], {}, "empty"),
        ("text", {}, "token ids"),
        ([VOCABULARY], {}, "vocabulary"),
        ([1], {"top_p": 2}, "top_p"),
        ([1], {"heat": 2}, "unknown setting"),
    ],
)
def test_a_bad_request_is_refused_at_once(decoder, prompt, settings, message):
    with pytest.raises(ge.GeError, match=message):
        decoder.generate(prompt, 4, **settings)


def test_text_is_tokenised_as_by_transformers(decoder):
    ours, theirs = decoder.tokenizer, _tokenizer()
    chat = [{"role": "system", "content": "the fox"}, {"role": "user", "content": TEXT}]
    expected = theirs.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    assert ours.encode_chat(chat) == expected
    assert (ids := ours.encode(TEXT)) == theirs.encode(TEXT)
    assert "".join(ours.stream(ids)) == TEXT
    assert "".join(ours.stream(ids[3:], after=ids[:3])) == TEXT[len(ours.decode(ids[:3])) :]


def test_a_chat_template_cannot_leave_its_sandbox(decoder):
    description = replace(decoder._description, chat_template="{{ messages.__class__.__mro__ }}")
    with pytest.raises(ge.GeError, match="unsafe"):
        Tokenizer(description).encode_chat("the fox")


def test_the_second_start_needs_no_framework(folder, store, decoder):
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "from ge_mlir.tools.generate import main; sys.exit(main())"
    )
    flags = [folder, "the fox", "--tokens", "9", "--cache-dir", store, "--threads", "1"]
    done = subprocess.run([sys.executable, "-c", program, *flags], capture_output=True)
    answer = decoder.generate(decoder.tokenizer.encode_chat("the fox"), 9, decoder.end_tokens)
    assert done.stdout.decode() == decoder.tokenizer.decode(answer) + "\n", done.stderr


def test_changed_weights_and_a_damaged_entry_are_compiled_again(tmp_path):
    model = tiny_decoder("llama", num_hidden_layers=1)
    for step in ("first", "changed", "damaged"):
        if step == "damaged":
            for path in (tmp_path / "decoders").glob("*.gem"):
                path.write_bytes(path.read_bytes()[:-9])
        else:
            model.lm_head.weight.data *= -1
            model.save_pretrained(tmp_path / "model")
        logits = load_decoder(tmp_path / "model", threads=1, cache_dir=tmp_path).logits(IDS[:4])
        np.testing.assert_allclose(logits, eager_logits(model, IDS[:4]), atol=1e-4)


def _changed(folder, target, **settings):
    shutil.copytree(folder, target, dirs_exist_ok=True)
    config = json.loads((target / "config.json").read_text())
    (target / "config.json").write_text(json.dumps(config | settings))
    return target


def test_a_repositorys_code_and_pickles_are_left_alone(llama, folder, tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    _changed(folder, tmp_path, model_type="own", auto_map=classes)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ge.GeError, match="own code is never run"):
        load_decoder(tmp_path)
    assert not (tmp_path / "ran").exists()
    (_changed(folder, tmp_path) / "model.safetensors").unlink()
    torch.save(llama.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ge.GeError, match="pickled weights are never read"):
        load_decoder(tmp_path)


def test_missing_weights_are_not_made_up(folder, tmp_path, capsys):
    assert generate.main([str(_changed(folder, tmp_path, num_hidden_layers=3)), "the fox"]) == 1
    assert "lack the weights 'model.layers.2." in capsys.readouterr().err


def test_files_that_do_not_fit_together_are_named(llama, folder, tmp_path):
    with pytest.raises(ge.GeError, match=r"embed_tokens.weight' is \[96, 32\], but config.json"):
        load_decoder(_changed(folder, tmp_path, vocab_size=50))
    (_changed(folder, tmp_path) / "generation_config.json").write_text('{"eos_token_id": "x"}')
    with pytest.raises(ge.GeError, match=r"generation_config\.json is damaged"):
        load_decoder(tmp_path)
    weights = _changed(folder, tmp_path) / "model.safetensors"
    save_file({name: x.to(torch.int8) for name, x in load_file(weights).items()}, weights)
    with pytest.raises(ge.GeError, match="already quantised"):
        load_decoder(tmp_path)
    weights.rename(tmp_path / "model-00001-of-00002.safetensors")
    with pytest.raises(ge.GeError, match="it has neither"):
        load_decoder(tmp_path)


def test_the_other_commands_name_what_the_folder_is(folder):
    with pytest.raises(ge.GeError, match=r"(?s)a Hugging Face model.*ge-generate"):
        ge.compile(folder)


def test_the_report_on_a_text(llama, folder, store, decoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text(TEXT * 20)
    flags = ["--text", "notes.txt", "--tokens", "300", "--context", "400", "--threads", "1"]
    status = report.main([str(folder), *flags, "--cache-dir", str(store)])
    data = json.loads((tmp_path / f"{folder.name}.report.json").read_text())
    assert (status, data["judged"]) == (0, "fp16"), capsys.readouterr()
    fp32, fp16, int8, int4 = data["variants"]
    ids = torch.tensor([decoder.tokenizer.encode(TEXT * 20)[:301]])
    assert fp32["perplexity"] == pytest.approx(llama(ids, labels=ids).loss.exp().item(), 1e-4)
    assert fp32["top1_agreement"] == 1 > int4["top1_agreement"] < int8["top1_agreement"]
    assert fp32["cache_bytes"] == 2 * fp16["cache_bytes"] == 400 * 2 * 2 * 2 * 8 * 4
    assert fp32["weight_bytes"] > int8["weight_bytes"] > int4["weight_bytes"]
    assert "int4 weights" in (tmp_path / f"{folder.name}.report.html").read_text()


@pytest.mark.parametrize("opening", [0, 1, 2])
def test_each_window_of_a_text_has_its_opening(llama, folder, store, decoder, opening):
    small = load_decoder(folder, context=16, cache_dir=store)
    surprise, ids = Predictions.of(small, IDS[:40], opening).surprise, IDS[:40]
    assert len(surprise) == 40 - max(opening, 1)
    second = torch.tensor([ids[:opening] + ids[17 if opening else 16 :]])[:, :17]
    losses = torch.nn.functional.cross_entropy(
        torch.from_numpy(eager_logits(llama, second[0, :-1].tolist())),
        second[0, 1:],
        reduction="none",
    )[max(opening - 1, 0) :]
    np.testing.assert_allclose(surprise[len(losses) : 2 * len(losses)], losses, atol=1e-4)


def test_a_module_compiles_with_example_inputs():
    module, x = torch.nn.Bilinear(3, 3, 2), torch.randn(4, 3)
    for examples in ((x, x + 1), {"input1": x.numpy(), "input2": x.numpy()}):
        (y,) = ge.compile(module, examples).run([x, -x]).values()
        np.testing.assert_allclose(y, module(x, -x).detach(), atol=1e-5)
    with pytest.raises(ge.GeError, match="example inputs"):
        ge.compile(module)
    with pytest.raises(ge.GeError, match="cannot export"):
        ge.compile(module, x)


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(1001, 70)

    def forward(self, ids):
        rows = self.embedding(ids)
        return rows, torch.nn.functional.linear(rows.tanh(), self.embedding.weight)


@pytest.mark.parametrize("options", [{}, {"precision": "fp16"}, {"kernels": "reference"}])
def test_a_tied_embedding_is_stored_once(options):
    module, ids = Tied().requires_grad_(False), torch.randint(1001, (2, 19))
    ids[0, :2] = torch.tensor([0, 1000])
    shapes = [{1: torch.export.Dim("count")}]
    model = ge.compile(module, (ids,), dynamic_shapes=shapes, check_passes=True, **options)
    is_half = "precision" in options
    assert model.summary.const_memory_size < 1.2 * 1001 * 70 * (2 if is_half else 4)
    for given in (ids, ids[:, :1]):
        for actual, expected in zip(model.run([given]).values(), module(given)):
            np.testing.assert_allclose(actual, expected, atol=0.1 if is_half else 1e-4)
    with pytest.raises(ge.GeError, match="index 1001 is out of range"):
        model.run([ids + 1])
