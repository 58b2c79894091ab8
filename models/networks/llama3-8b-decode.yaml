# Llama 3 8B producing one token, with 2,048 in its cache
# Meta, 2024. The keys are those of Hugging Face's config.json, and --dim sets other sizes.
model_type: llama
num_hidden_layers: 32
hidden_size: 4096
num_attention_heads: 32
num_key_value_heads: 8
intermediate_size: 14336
vocab_size: 128256
# The new token is the 2,048th.
default_dims: {tokens: 1, past: 2047, batch: 1}
