# yaml-language-server: $schema=/usr/share/sluice/schema/sluice.schema.json
# Every instances/NAME.yaml beside this file is an instance. See /usr/share/doc/sluice/docs/configuration.md.

data_dir: /var/lib/sluice

nats:
  listen: 127.0.0.1:4222

http:
  listen: 127.0.0.1:8089
