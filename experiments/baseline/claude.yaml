dataset:
  source: nemotron
  split: [math, code, tool_calling]
  limit: 100
generation:
  provider: claude
  model: claude-haiku-5-5
  n: 8
  max_tokens: 8192
  structured_output: true
verification:
  judge_fallback: true
budget:
  usd: 15
output:
  path: experiments/results/baseline-claude.parquet
notes: The control, with no persona, on claude-haiku-5-5.
