module github.com/sluice-cdc/sluice/examples

go 1.26.0

require (
	github.com/nats-io/nats.go v1.56.0
	github.com/sluice-cdc/sluice v0.0.0
)

require (
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/nats-io/nkeys v0.4.17 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	golang.org/x/crypto v0.59.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/sluice-cdc/sluice => ../
