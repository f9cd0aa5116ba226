package targets

// Solr is a kind.
var Solr = Kind{Name: "solr", Heavy: true}
