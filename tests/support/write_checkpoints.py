"""Write tests/fixtures/checkpoints: tiny random models, and the logits that `transformers` gives.

pip install peft torch transformers
python tests/support/write_checkpoints.py
"""

import json
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

FOLDER = Path(__file__).parent.parent / "fixtures" / "checkpoints"
TOKENS = [3, 17, 8, 8, 22, 1, 30, 12]
SHAPE = {
    "vocab_size": 35,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 4.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
# Between them: biases, norms of queries and keys, tied embeddings, shards, and each type of weight.
MODELS = {
    "llama": ({"rope_parameters": ROPE, "mlp_bias": True}, torch.float16, "1MB"),
    "qwen2": ({"tie_word_embeddings": True}, torch.bfloat16, "20KB"),
    "qwen3": ({"head_dim": 16}, torch.float32, "1MB"),
}


def scramble(parameters):
    for parameter in parameters:
        parameter.data = torch.randn_like(parameter) * 0.2 + (parameter.dim() == 1)


def logits(model, tokens, every=1):
    with torch.no_grad():
        rows = model.eval()(torch.tensor([tokens])).logits[0, :, ::every].tolist()
    return {"tokens": tokens, "every": every, "logits": [[round(x, 5) for x in r] for r in rows]}


torch.manual_seed(0)
expected = {}
for kind, (own, dtype, shard) in MODELS.items():
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SHAPE, **own))
    scramble(model.parameters())
    model.to(dtype).save_pretrained(FOLDER / kind, max_shard_size=shard)
    model = AutoModelForCausalLM.from_pretrained(FOLDER / kind, dtype=torch.float32)
    expected[kind] = logits(model, TOKENS)

config = LoraConfig(r=4, lora_alpha=6, target_modules=["q_proj", "v_proj", "down_proj"])
adapted = get_peft_model(model, config)
scramble(parameter for parameter in adapted.parameters() if parameter.requires_grad)
adapted.peft_config["default"].base_model_name_or_path = "qwen3"
adapted.save_pretrained(FOLDER / "adapter")
expected["adapter"] = logits(adapted, TOKENS)

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
real = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
expected[name] = logits(real, [1, 4093, 198, 1780, 314], every=512)

(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
for unused in [*FOLDER.glob("*/README.md"), *FOLDER.glob("*/generation_config.json")]:
    unused.unlink()
