module github.com/sluice-cdc/sluice/examples

go 1.26.0

require github.com/sluice-cdc/sluice v0.0.0

replace github.com/sluice-cdc/sluice => ../
