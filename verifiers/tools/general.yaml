# The last resort, for a tool that fits no other category.
keywords: []
fallback:
  result:
    status: success
    id: = code("REQ")
    message: The request was completed.
tools: {}
