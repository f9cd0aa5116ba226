package mongodb

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	defaultDatabase  = "sluice"
	markerCollection = "_sluice"
	notInDatabase    = "/\\. \"$*<>:|?\x00"

	// Joined by a dot, these fit the 235 bytes that a sharded collection's name may have.
	maxDatabase, maxCollection = 63, 171
)

func (t *target) Name(table schema.Name, template string) (schema.Name, error) {
	name, err := sink.ExpandPair(cmp.Or(template, "{table}"), "{schema}", table)
	reserved := name.Table == markerCollection || strings.HasPrefix(name.Table, "system.") || strings.HasPrefix(name.Table, ".")
	return schema.Name{
		Schema: shorten(escape(name.Schema, notInDatabase, isServers(name.Schema)), maxDatabase),
		Table:  shorten(escape(name.Table, "$\x00", reserved), maxCollection),
	}, err
}

// isServers reports whether MongoDB keeps a database for itself.
func isServers(database string) bool {
	return slices.Contains([]string{"admin", "local", "config", "$external"}, strings.ToLower(database))
}

func (t *target) markerDatabase() string {
	if path := t.Endpoint.Path; path != "" && !isServers(path) {
		return path
	}
	return defaultDatabase
}

func (t *target) collection(table *sink.Table) *mongo.Collection {
	return t.database(table.Target.Schema).Collection(table.Target.Table)
}

// fieldName escapes what BSON cannot hold, and what a query would take for a path or an operator.
func fieldName(name string) string { return escape(name, ".\x00", strings.HasPrefix(name, "$")) }

// escape writes % and the forbidden bytes as %XX, and if asked also the first byte.
func escape(name, forbidden string, first bool) string {
	if !first && !strings.ContainsAny(name, forbidden) && !strings.Contains(name, "%") {
		return name
	}
	var escaped []byte
	for i, b := range []byte(name) {
		if b == '%' || first && i == 0 || strings.IndexByte(forbidden, b) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	digest := fmt.Sprintf("~%.8x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(name[:limit-len(digest)], "") + digest
}

func otherCase(database string) error {
	return fault.Haltf("MongoDB cannot have the database %q beside one that differs only in case; choose another with target, as in %s_2.{table}", database, database)
}
