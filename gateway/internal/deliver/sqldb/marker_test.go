package sqldb

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

func TestNothingShowsBeforeCommitEvenIfATableIsMadeMeanwhile(t *testing.T) {
	onEach(t, func(r *rig) {
		first := r.ready(r.shape("first", 1, "id|int"))
		_, err := r.Write(r.Context(), 2, []sink.Change{put(first, "1")})
		must(r.T, err)
		r.has(first, put(first, "1"))
		second := r.ready(r.shape("second", 1, "id|int"))
		r.sees("SELECT id FROM $s.first")
		r.write(put(second, "2"))
		r.sees("SELECT id FROM $s.first UNION SELECT id FROM $s.second", "1", "2")
		if m, err := r.connect(nil).Marker(r.Context()); err != nil || m != (sink.Marker{Version: 2, Position: "here"}) {
			r.Fatal(m, err)
		}
	})
}

func TestAClaimEndsTheFormerLeadersTransaction(t *testing.T) {
	onEach(t, func(r *rig) {
		table := r.ready(r.shape("t", 1, "id|int", "v|int"))
		r.write(put(table, "1", "1"))
		frozen := r.Transactional
		_, err := frozen.Write(r.Context(), 3, []sink.Change{put(table, "1", "2"), put(table, "2", "2")})
		must(r.T, err)

		r.Transactional = r.connect(nil)
		must(r.T, r.Claim(r.Context(), 10))
		if m, err := r.Marker(r.Context()); err != nil || m.Version != 2 {
			r.Fatal("the claim changed the marker:", m, err)
		}
		r.write(put(r.ready(table), "1", "3"))
		if frozen.Commit(r.Context(), sink.Marker{Version: 3}) == nil || r.connect(nil).Claim(r.Context(), 1) == nil {
			r.Fatal("the former leader may still write")
		}
		r.write()
		r.sees("SELECT v FROM $s.t", "3")
	})
}

func TestACommitFailsOnceTheMarkerHasChanged(t *testing.T) {
	onEach(t, func(r *rig) {
		r.write()
		r.exec("UPDATE _sluice.sinks SET version = 1 WHERE owner = '$s'")
		if m, err := r.Marker(r.Context()); err != nil || m.Version != 1 {
			r.Fatal(m, err)
		}
		if err := r.Commit(r.Context(), sink.Marker{Version: 3}); err == nil || !strings.Contains(err.Error(), "restored") {
			r.Fatal(err)
		}
	})
}

func TestAMissingPrivilegeNamesItsGrant(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec(r.pick("CREATE USER $s IDENTIFIED BY 'pw'; GRANT SELECT ON $s.* TO $s", "CREATE USER $s PASSWORD 'pw'"))
		table := r.shape("t", 1, "id|int")
		r.Transactional.Close()
		for granted := 0; ; granted++ {
			r.Transactional = r.connect(func(o *sink.Options) { o.User, o.Password = r.schema, "pw" })
			err := r.Permitted(r.Context(), []*sink.Table{table})
			if err == nil && granted >= 2 {
				break
			} else if r.halts(err, "run GRANT"); granted > 4 {
				r.Fatal("the grants do not help:", err)
			}
			_, grant, _ := strings.Cut(err.Error(), "run ")
			r.exec(grant)
		}
		must(r.T, r.connect(nil).Permitted(r.Context(), []*sink.Table{table}))
		r.Transactional = r.connect(func(o *sink.Options) { o.User, o.Password, o.Owner = r.schema, "pw", "other."+r.schema })
		must(r.T, r.Claim(r.Context(), 1))
		r.write(put(r.ready(table), "1"))
	})
}

func TestAWrongPasswordHaltsAndIsNotShown(t *testing.T) {
	onEach(t, func(r *rig) {
		_, err := r.tryConnect(func(o *sink.Options) { o.Password = "not-this" })
		if r.halts(err, "refused the login"); strings.Contains(err.Error(), "not-this") {
			r.Fatal(err)
		}
	})
}

func TestAURLWithWhatIsNotUnderstoodIsRefused(t *testing.T) {
	for want, e := range map[string]conf.Endpoint{
		"one host":     {Hosts: []string{"a", "b"}, Path: "db"},
		"no options":   {Hosts: []string{"a"}, Path: "db", Query: map[string][]string{"sslmode": {"disable"}}},
		"one database": {Hosts: []string{"a"}, Path: "db/table"},
	} {
		for _, kind := range []sink.Kind{NewMySQL, NewPostgres} {
			if _, err := kind(sink.Options{Sink: conf.Sink{Endpoint: e, User: "me"}}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	}
}
