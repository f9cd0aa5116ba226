package api

import (
	"slices"
	"strings"
	"testing"
)

func TestEachOfTheLeadersRoutesExists(t *testing.T) {
	for _, listed := range leaderRoutes {
		method, path, _ := strings.Cut(listed, " ")
		if !slices.ContainsFunc(routes, func(r route) bool { return r.method == method && r.path == "/instances/{name}/"+path }) {
			t.Errorf("there is no route %s", listed)
		}
	}
}
