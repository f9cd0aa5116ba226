package targets

// ClickHouse is a kind.
var ClickHouse = Kind{Name: "clickhouse", Heavy: true}
