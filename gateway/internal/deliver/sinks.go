package deliver

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/clickhouse"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/elastic"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mongodb"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/redis"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/solr"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sqldb"
	"github.com/sluice-cdc/sluice/schema"
)

// sinkKinds holds each kind of sink by the schemes of its URLs.
var sinkKinds = map[string]sink.Kind{
	"redis": redis.New, "rediss": redis.New,
	"elasticsearch": elastic.New, "elasticsearch+https": elastic.New, "opensearch": elastic.New, "opensearch+https": elastic.New,
	"solr": solr.New, "solr+https": solr.New,
	"mongodb": mongodb.New, "mongodb+srv": mongodb.New,
	"clickhouse": clickhouse.New, "clickhouse+https": clickhouse.New,
	"mysql": sqldb.NewMySQL, "mariadb": sqldb.NewMySQL,
	"postgres": sqldb.NewPostgres, "postgresql": sqldb.NewPostgres,
}

// NewSink returns the target that a sink's URL names. It checks the settings, and does not connect.
func NewSink(o sink.Options) (sink.Target, error) {
	kind := sinkKinds[o.Endpoint.Scheme]
	if kind == nil {
		return nil, fmt.Errorf("url: it must begin with one of %s://", strings.Join(slices.Sorted(maps.Keys(sinkKinds)), "://, "))
	}
	return kind(o)
}

// CheckSink reports what is wrong with a sink's settings, without connecting.
func CheckSink(settings conf.Sink) error {
	target, err := NewSink(sink.Options{Sink: settings, Log: slog.New(slog.DiscardHandler)})
	templates := []string{settings.Target}
	for _, m := range settings.Mappings {
		templates = append(templates, m.Target)
	}
	for i := 0; i < len(templates) && err == nil; i++ {
		_, err = target.Name(schema.Name{Schema: "shop", Table: "book"}, templates[i])
	}
	return err
}
