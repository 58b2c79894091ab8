# Llama 3 8B reading a prompt of 2,048 tokens
# Meta, 2024. The keys are those of Hugging Face's config.json, and --dim sets other sizes.
model_type: llama
num_hidden_layers: 32
hidden_size: 4096
num_attention_heads: 32
num_key_value_heads: 8
intermediate_size: 14336
vocab_size: 128256
default_dims: {tokens: 2048, past: 0, batch: 1}
