"""Convert SmolLM3 for Ollama, which cannot import this architecture itself.

    python live_convert.py WEIGHTS_FOLDER OUTPUT.gguf

The matrices get 8 bits. With 4, the model no longer writes its tool call token reliably.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (importing it lets NumPy load bfloat16)
import numpy as np
from gguf import MODEL_ARCH, GGMLQuantizationType, GGUFWriter, LlamaFileType, TokenType, get_tensor_name_map, quantize
from safetensors import safe_open


def describe_model(writer: GGUFWriter, config: dict[str, Any]) -> None:
    settings = {
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "vocab_size": writer.add_vocab_size,
    }
    for key, add in settings.items():
        add(config[key])
    writer.add_rope_dimension_count(head_size(config))
    writer.add_file_type(LlamaFileType.MOSTLY_Q8_0)


def describe_tokenizer(writer: GGUFWriter, tokenizer: dict[str, Any]) -> None:
    """Tokens that are added but not special, such as the tool call's tags, must stay visible in the output."""
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    kinds = {text: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED for text, token in added.items()}
    in_order = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(in_order)
    writer.add_token_types([kinds.get(text, TokenType.NORMAL) for text in in_order])
    writer.add_token_merges([" ".join(merge) for merge in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_eos_token_id(ids["<|im_end|>"])


def head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def tensors(folder: Path, size: int) -> Iterator[tuple[str, Any]]:
    """Hugging Face rotates row i of a head with row i + size / 2, and GGUF rotates neighbouring rows."""
    neighbours = np.arange(size).reshape(2, -1).T.ravel()
    for shard in sorted(folder.glob("*.safetensors")):
        with safe_open(shard, "numpy") as stored:
            for name in stored.offset_keys():
                tensor = stored.get_tensor(name).astype(np.float32)
                if ".q_proj." in name or ".k_proj." in name:
                    tensor = tensor.reshape(-1, size, tensor.shape[1])[:, neighbours].reshape(tensor.shape)
                yield name, tensor


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = GGUFWriter(output, "smollm3", use_temp_file=True)
    describe_model(writer, config)
    describe_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    names = get_tensor_name_map(MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    for name, tensor in tensors(folder, head_size(config)):
        precision = GGMLQuantizationType.F32 if tensor.ndim == 1 else GGMLQuantizationType.Q8_0
        writer.add_tensor(names.get_name(name, [".weight"]), quantize(tensor, precision), raw_dtype=precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
