package cli_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/cli"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sluice": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("TZ", "UTC")
			env.Setenv("SLUICE_NATS_LISTEN", "127.0.0.1:0")
			env.Setenv("SLUICE_HTTP_LISTEN", "127.0.0.1:0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start-mysql": startMySQL(t), "start-nats": startNATS, "hold-port": holdPort, "publish": publish,
		},
	})
}

// start-mysql [SQL] sets $MYSQL to the address of a new server, on which it runs SQL.
func startMySQL(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		s, err := mysqld.Start(t.Context(), mysqld.Options{})
		ts.Check(err)
		ts.Defer(func() { _ = s.Close() })
		for _, sql := range args {
			ts.Check(s.RunScript(sql))
		}
		ts.Setenv("MYSQL", s.Addr)
	}
}

// start-nats sets $NATS to the address of a new server.
func startNATS(ts *testscript.TestScript, _ bool, _ []string) {
	server, err := broker.Embed("127.0.0.1:0", ts.MkAbs("nats"), slog.New(slog.DiscardHandler))
	ts.Check(err)
	ts.Defer(server.Close)
	ts.Setenv("NATS", server.Address())
}

// hold-port sets $HELD to an address that is in use.
func holdPort(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv("HELD", listener.Addr().String())
}

// publish INSTANCE SCHEMA.TABLE FILE stores the file as one message on $NATS.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	nc, err := broker.Connect(ctx, conf.NATS{Listen: ts.Getenv("NATS")})
	ts.Check(err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	ts.Check(err)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "SLUICE_" + args[0], Subjects: []string{"cdc." + args[0] + ".>"}})
	ts.Check(err)
	_, err = js.Publish(ctx, fmt.Sprintf("cdc.%s.%s", args[0], args[1]), []byte(ts.ReadFile(args[2])))
	ts.Check(err)
}
