package targets

// OpenSearch is a kind.
var OpenSearch = Kind{Name: "opensearch", Heavy: true}
