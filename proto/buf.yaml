version: v2
lint:
  use: [STANDARD]
  # LargeReplyService takes the other services' requests, and answers them all with one type.
  except: [RPC_REQUEST_RESPONSE_UNIQUE]
  ignore_only:
    RPC_RESPONSE_STANDARD_NAME: [malkus/v1/large_reply.proto]
breaking:
  use: [FILE]
