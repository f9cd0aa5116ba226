package decide

import (
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

func TestNamesOfSources(t *testing.T) {
	for name, c := range map[string]struct {
		stored []string
		fails  failure
	}{
		"new stream":          {nil, failure{}},
		"a source is added":   {[]string{"east"}, failure{}},
		"a source is removed": {[]string{"east", "north", "west"}, failure{}},
		"all are renamed":     {[]string{"north", "south"}, halts("fed from other sources (north, south)", "")},
	} {
		t.Run(name, func(t *testing.T) {
			c.fails.require(t, CheckNames("SLUICE_shop", map[string]conf.Source{"east": {}, "west": {}}, c.stored))
		})
	}
}

func TestGatewayReadsTheStreamsServer(t *testing.T) {
	refused := failure{says: "db2 is neither that server nor a replica of it", halt: true}
	for name, c := range map[string]struct {
		cursor *cursor.Cursor
		server Server
		fails  failure
	}{
		"the same server by another name":            {at(""), server("old", "db2", "", ""), failure{}},
		"a replica":                                  {at("A:1-10"), newWithGTIDs, failure{}},
		"a replica that is behind":                   {at("A:1-10"), server("new", "db2", "A:1-3", ""), failure{}},
		"a promoted MariaDB replica":                 {at("0-1-10"), server("new", "db2", "0-2-12", ""), failure{}},
		"a MariaDB replica that is behind":           {at("0-1-10,1-1-4"), server("new", "db2", "1-1-3", ""), waits("db2 is behind")},
		"a MariaDB replica that has caught up":       {at("0-1-10,1-1-4"), server("new", "db2", "0-1-10,1-1-4", ""), failure{}},
		"another MariaDB with the same ids":          {at("0-1-5000"), server("other", "db2", "0-1-7", ""), waits("if it is not a replica")},
		"a new server at the address, without GTIDs": {at(""), server("new", "db1", "", ""), failure{}},
		"another deployment":                         {at("A:1-10"), server("other", "db2", "B:1-50", ""), refused},
		"another deployment on MariaDB":              {at("10-1-10,0-12-9"), server("other", "db2", "0-1-3", ""), refused},
		"another deployment without GTIDs":           {at(""), server("other", "db2", "", ""), refused},
		"another deployment at the same address": {
			at("A:1-10", func(c *cursor.Cursor) { c.Address = "db2" }), server("other", "db2", "B:1-50", ""), refused,
		},
	} {
		t.Run(name, func(t *testing.T) { c.fails.require(t, CheckServer("SLUICE_shop", c.cursor, c.server)) })
	}
}

func TestLeaderHandsOver(t *testing.T) {
	for name, c := range map[string]struct {
		Placement
		to   string
		rest bool
	}{
		"all is well":                      {Placement{Standbys: []string{"b", "c"}, Connected: []string{"c"}}, "", false},
		"it leads too many":                {Placement{Standbys: []string{"b", "c"}, Balance: "d"}, "d", false},
		"only it cannot reach the source":  {Placement{CutOff: true, Standbys: []string{"b", "c"}, Connected: []string{"c"}, Balance: "d"}, "c", true},
		"the source is down for all":       {Placement{CutOff: true, Standbys: []string{"b", "c"}}, "", false},
		"it reads another deployment":      {Placement{WrongSource: true, CutOff: true, Standbys: []string{"b", "c"}, Connected: []string{"c"}, Balance: "d"}, "b", false},
		"the source was replaced, for all": {Placement{WrongSource: true}, "", false},
	} {
		if to, rest := c.HandOver(); to != c.to || rest != c.rest {
			t.Errorf("%s: got %q, %v", name, to, rest)
		}
	}
}
