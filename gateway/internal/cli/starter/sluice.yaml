# yaml-language-server: $schema=schema/sluice.schema.json
# A gateway. Every instances/NAME.yaml beside this file is one of its instances. The values shown are the defaults.

data_dir: data                # streams and working files; relative to this file

nats:
  listen: 127.0.0.1:4222      # the embedded server; or instead  url: nats://a:4222,nats://b:4222
  # Clients may only read changes. Beyond loopback they need this login.
  # consumer: {user: app, password: "${CONSUMER_PASSWORD}"}

http:
  listen: 127.0.0.1:8089      # /healthz, /readyz, /metrics, the API and the console

log:
  level: info                 # debug | info | warn | error
  format: text                # text | json

# canal:
#   listen: 127.0.0.1:11111   # Canal's TCP protocol; off unless set

defaults:                     # settings that every instance inherits
  stream:
    # max_bytes: 10GiB        # by default less, if that does not fit the disk
    max_age: 7d
    when_full: pause          # pause waits for durable consumers; drop trims regardless
