dataset:
  source: nemotron
  split: [math, code, tool_calling]
  limit: 100
generation:
  provider: openai
  model: gpt-6-luna
  n: 8
  max_tokens: 8192
  persona: personas/data_flexible.txt
  structured_output: true
verification:
  judge_fallback: true
budget:
  usd: 15
output:
  path: experiments/results/data-openai.parquet
notes: The Data persona on gpt-6-luna.
