"""What is kept about a model beside its compiled step, so that a later start needs no framework."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Description:
    vocabulary_size: int
    max_positions: int | None
    """The most tokens that the model was made for, if its configuration says."""
    end_tokens: list[int]
    tokenizer: str | None
    """As JSON for `tokenizers`, with the changes that `transformers` makes as it loads the file."""
    chat_template: str | None
    special_tokens: dict[str, str]
    """By the names that a chat template has for them, such as `bos_token`."""
    allows_empty_slots: bool = True
    """Whether the cache may have room after the newest token."""
    allows_padding: bool = True
    """Whether prompts of different lengths may share a step."""
