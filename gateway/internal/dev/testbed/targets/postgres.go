package targets

// Postgres is a kind.
var Postgres = Kind{Name: "postgres", Heavy: true}
