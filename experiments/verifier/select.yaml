# The same question, put to the model as it came and to the model with its trained adapter.
scores:
  base: {kind: yes_no}
  verifier: {kind: yes_no, adapter: adapter}
selection:
  by: [first, majority, "best:base", "best:verifier"]
