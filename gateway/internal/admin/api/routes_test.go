package api

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func TestOpenAPIDescribesExactlyTheRoutes(t *testing.T) {
	var document struct {
		Paths      map[string]map[string]any
		Components struct {
			Schemas map[string]struct {
				Properties map[string]struct{ Enum []Code }
			}
		}
	}
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		t.Fatal(err)
	}
	described, served := map[string]bool{}, map[string]bool{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			if operation, ok := operation.(map[string]any); ok {
				described[strings.ToUpper(method)+" "+path] = operation["x-full-token"] == true
			}
		}
	}
	for _, r := range routes {
		served[r.method+" "+r.path] = r.unmasked
	}
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("the routes, and which GETs need the full token (-described +served):\n%s", diff)
	}
	codes := document.Components.Schemas["Error"].Properties["code"].Enum
	if diff := cmp.Diff(slices.Sorted(slices.Values(codes)), slices.Sorted(maps.Keys(statuses))); diff != "" {
		t.Errorf("the codes (-described +served):\n%s", diff)
	}
}
