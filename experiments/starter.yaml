# yaml-language-server: $schema=experiment.schema.json
#
#   bestofn generate --config experiment.yaml --dry-run    the first prompt, the calls and the cost
#   bestofn generate --config experiment.yaml              sample, verify, select and report
#   bestofn inspect results.parquet --html report.html     the report as a page
#
# Run `generate` again after a stop, or with more problems or a larger `n`: it buys only what is
# missing. A flag beats its key here.

dataset:
  # JSON Lines, JSON, CSV, TSV or Parquet; a folder; or a name on the Hub, such as openai/gsm8k.
  source: problems.jsonl
  # limit: 100

generation:
  # A small model on the CPU, which needs no key. The first run downloads 724 MB.
  provider: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  # For OpenAI, set OPENAI_API_KEY:      provider: openai, model: gpt-6-luna
  # For Claude, set ANTHROPIC_API_KEY:   provider: claude, model: claude-haiku-5-5
  # For vLLM or llama.cpp:               provider: openai, its model, and this key:
  # base_url: http://localhost:8000/v1

  n: 8              # samples for each problem
  temperature: 0.7
  max_tokens: 128   # raise it for a real model, to 4096 or more
  # A model this small follows no instruction about the form of its answer. For a larger one, remove
  # this key, and it is asked for a boxed answer.
  template: '{{ prompt }}'

selection:
  # These two are free. usc, pairwise and best:rubric ask a judge.
  by: [first, majority]

# judge:
#   provider: openai
#   model: gpt-6.2-sol

# budget:
#   usd: 5          # a hard cap, over all resumes

output:
  path: results.parquet
