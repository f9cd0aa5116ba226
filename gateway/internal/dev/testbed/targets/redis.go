package targets

// Redis is a kind.
var Redis = Kind{Name: "redis"}
