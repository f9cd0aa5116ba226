package rules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestFilterVectors(t *testing.T) {
	for _, v := range canaltest.Vectors[struct {
		Filter  string
		Matches map[string]bool
	}](t, "filter") {
		filter, err := rules.ParseFilter(v.Filter)
		canaltest.Must(t, err)
		for name, want := range v.Matches {
			if got, err := filter.MatchName(name); got != want || err != nil {
				t.Errorf("%q on %s: %v, %v", v.Filter, name, got, err)
			}
		}
	}
}

func TestTopicVectors(t *testing.T) {
	for _, v := range canaltest.Vectors[struct {
		Rule, DefaultTopic string
		Topics             map[string]string
	}](t, "topic") {
		router, err := rules.NewRouter(conf.CanalOutput{Topic: v.DefaultTopic, DynamicTopic: v.Rule})
		canaltest.Must(t, err)
		for name, want := range v.Topics {
			schema, table, _ := strings.Cut(name, ".")
			if got, err := router.Topic(schema, table); got != strings.ReplaceAll(want, ".", "_") || err != nil {
				t.Errorf("%q on %s: %q, %v; want %s", v.Rule, name, got, err, want)
			}
		}
	}
}

func TestSplitFilter(t *testing.T) {
	got := rules.SplitFilter(`a\,b,t_\d{1,2},,[,(]x,(c,d), e`)
	if want := []string{`a\,b`, `t_\d{1,2}`, `[,(]x`, `(c,d)`, ` e`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestBadFiltersAreRefused(t *testing.T) {
	for _, text := range []string{`a)(b`, `*`, strings.Repeat("(?!", 200) + strings.Repeat(")", 200), strings.Repeat("a", rules.MaxFilterSize+1)} {
		if _, err := rules.ParseFilter(text); err == nil || len(err.Error()) > 400 {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}

func TestRunawayPatternRunsOutOfTime(t *testing.T) {
	t.Parallel()
	filter, err := rules.ParseFilter(`(?!x)(a+)+b`)
	canaltest.Must(t, err)
	if _, err := filter.MatchName(strings.Repeat("a", 64)); err == nil {
		t.Error("no error")
	}
}

func TestTopicsHaveTheirOwnCounts(t *testing.T) {
	router, err := rules.NewRouter(conf.CanalOutput{DynamicTopic: `.*\..*`, PartitionHash: `.*\..*:id`, Partitions: 3, TopicPartitions: "shop_.*:4, crm_lead:6"})
	canaltest.Must(t, err)
	for name, want := range map[string]int{"shop.book": 4, "crm.lead": 6, "crm.other": 3} {
		schema, table, _ := strings.Cut(name, ".")
		if route, err := router.Route(schema, table); route.Count != want || err != nil {
			t.Errorf("%s: %+v, %v", name, route, err)
		}
	}
}
