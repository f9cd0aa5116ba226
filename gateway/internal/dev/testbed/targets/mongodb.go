package targets

// MongoDB is a kind.
var MongoDB = Kind{Name: "mongodb", Heavy: true}
