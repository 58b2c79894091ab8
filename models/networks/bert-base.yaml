# BERT-base's 12 encoder blocks on one sequence of 512 tokens
# Devlin et al., 2019. The keys are those of Hugging Face's config.json, and --dim sets other sizes.
model_type: bert
num_hidden_layers: 12
hidden_size: 768
num_attention_heads: 12
intermediate_size: 3072
default_dims: {tokens: 512, batch: 1}
