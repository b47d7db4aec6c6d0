dataset:
  source: nemotron
  split: [math, code, tool_calling]
  limit: 100
generation:
  provider: openai
  model: gpt-6-luna
  n: 8
  max_tokens: 8192
  persona: personas/marvin_flexible.txt
  structured_output: true
verification:
  judge_fallback: true
budget:
  usd: 15
output:
  path: experiments/results/marvin-openai.parquet
notes: The Marvin persona on gpt-6-luna.
