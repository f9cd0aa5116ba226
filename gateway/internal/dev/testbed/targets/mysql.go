package targets

// MySQL is a kind.
var MySQL = Kind{Name: "mysql"}
