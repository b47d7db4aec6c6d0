# The row `gsm8k/cacc`, as far as the paper gives its settings. It needs a vLLM server with the model,
# and with an adapter from ../verifier under the name `verifier`.
dataset:
  source: openai/gsm8k
  config: main
  split: test
generation:
  model: Qwen/Qwen3-1.7B
  base_url: http://localhost:8000/v1
  n: 8
  temperature: 0.7
  top_p: 0.95
  max_tokens: 64
  reasoning: none
  template: "{{ prompt }}\nWork briefly, and end with a line that starts with \"Final answer:\"."
completion:
  n: 4
  max_tokens: 160
  reasoning: none
  max_candidates: 8
scores:
  verifier: {kind: yes_no, model: verifier}
selection:
  by: [first, "best:yes_no", "best:verifier"]
output:
  path: experiments/results/gsm8k-cacc.parquet
