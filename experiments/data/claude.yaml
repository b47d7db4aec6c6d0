dataset:
  source: nemotron
  split: [math, code, tool_calling]
  limit: 100
generation:
  provider: claude
  model: claude-haiku-5-5
  n: 8
  max_tokens: 8192
  persona: personas/data_flexible.txt
  structured_output: true
verification:
  judge_fallback: true
budget:
  usd: 15
output:
  path: experiments/results/data-claude.parquet
notes: The Data persona on claude-haiku-5-5.
