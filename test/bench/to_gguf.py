"""Converts a Qwen2 model for llama.cpp: to_gguf.py MODEL OUT bf16|f32

conda-forge's llama.cpp has no converter, so this writes the file with that project's gguf package. Each token is one
character, which lets a text stand for any ids. Prints the seconds taken without starting Python and importing.
"""

import json
import sys
import time
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file

FIRST_CHARACTER = 0x10000


def convert(folder: Path, out: Path, kind: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(out, "qwen2")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    writer.add_tokenizer_model("llama")
    # llama.cpp looks the newline up when it loads a vocabulary.
    writer.add_token_list(["\n"] + [chr(FIRST_CHARACTER + token) for token in range(1, config["vocab_size"])])
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if kind == "bf16" and weight.dim() == 2:
            writer.add_tensor(renamed, weight.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(renamed, weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    started = time.perf_counter()
    convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    print(json.dumps({"seconds": time.perf_counter() - started}))
