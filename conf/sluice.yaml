# Run with:  CDC_PASSWORD=... sluice run --config conf/sluice.yaml
# Every instances/NAME.yaml beside this file is an instance. The values shown are the defaults.

data_dir: data

nats:
  listen: 127.0.0.1:4222     # the embedded server; or instead  url: nats://a:4222,nats://b:4222

http:
  listen: 127.0.0.1:8089     # /healthz, /readyz, /metrics

# canal:
#   listen: 127.0.0.1:11111  # Canal's TCP protocol; off unless set

defaults:                    # instance settings that every instance inherits
  stream:
    # max_bytes: 10GiB       # by default less, if that does not fit the disk
    max_age: 7d
    when_full: pause         # pause | drop
