// Package gate stands between consumers and the embedded server's JetStream.
//
// NATS permissions see only a request's subject, but its reply subject and a consumer's filters and deliver subject
// can each reach Sluice's own state. So consumers live in an account without JetStream, and the gate passes on
// the requests that it has vetted.
package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	jetStream = "$JS."
	pull      = "$JS.API.CONSUMER.MSG.NEXT."
	directGet = "$JS.API.DIRECT.GET."
	inbox     = "_INBOX."
	liveView  = "cdc.>"

	createForPayload = "$JS.API.CONSUMER.CREATE.OBJ_"

	// Only the gate may publish on these, and NATS refuses them as reply subjects.
	passOne, passPull = "$JS.GATE.ONE.", "$JS.GATE.PULL."
	// outbox comes out at the consumers' inboxes. No instance's name holds a ~.
	outbox = "_sluice.~gate."

	lookupTimeout = 5 * time.Second
	// maxSubjects bounds a subject and its reply together. Past 4 KiB the server would drop the gate itself.
	maxSubjects = 2 << 10
)

// Permissions are those of a consumer in its account.
func Permissions() *server.Permissions {
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{"$JS.API.>", "$JS.ACK.>", "$JS.FC.>"}},
		Subscribe: &server.SubjectPermission{Allow: []string{inbox + ">", liveView}},
	}
}

// Link opens the only ways between Sluice's account and the consumers'.
func Link(own, consumers *server.Account) error {
	only := []*server.Account{consumers}
	return errors.Join(
		own.AddServiceExport("$JS.>", only),
		own.AddServiceExportWithResponse(pull+">", server.Streamed, only),
		own.AddStreamExport(outbox+">", only),
		own.AddStreamExport(liveView, only),
		consumers.AddServiceImport(own, passOne+">", jetStream+">"),
		consumers.AddServiceImport(own, passPull+">", pull+">"),
		consumers.AddMappedStreamImport(own, outbox+">", inbox+">"),
		consumers.AddStreamImport(own, liveView, ""),
	)
}

// gate handles one request at a time, so that they keep their order.
type gate struct {
	own       jetstream.JetStream
	consumers *nats.Conn
	// vetted holds consumers that were found harmless, and chunks the payloads that were asked for by name.
	vetted, chunks recent
}

// Open serves consumers until the connections close. own is in Sluice's account; consumers is in theirs, without echo.
func Open(own, consumers *nats.Conn) error {
	js, err := jetstream.New(own)
	if err != nil {
		return err
	}
	g := &gate{own: js, consumers: consumers, vetted: recent{keep: 2 * time.Second}, chunks: recent{keep: 10 * time.Minute}}
	if _, err := consumers.Subscribe(jetStream+">", g.handle); err != nil {
		return err
	}
	return consumers.Flush()
}

// handle drops a request's headers, which JetStream's reading side does not need.
func (g *gate) handle(request *nats.Msg) {
	if request.Reply != "" && !strings.HasPrefix(request.Reply, inbox) || len(request.Subject)+len(request.Reply) > maxSubjects {
		return
	}
	body, err := g.vet(strings.Split(request.Subject, ".")[1:], request.Data)
	if err != nil {
		refuse(request, err)
		return
	}
	if strings.HasPrefix(request.Subject, createForPayload) {
		g.createReader(request, body)
		return
	}
	to := passOne + strings.TrimPrefix(request.Subject, jetStream)
	if consumer, ok := strings.CutPrefix(request.Subject, pull); ok {
		to = passPull + consumer
	}
	// Unlike PublishRequest, this takes what has no reply subject: plain acknowledgements and flow control.
	_ = g.consumers.PublishMsg(&nats.Msg{Subject: to, Reply: request.Reply, Data: body}) // it fails only as the server stops
}

// createReader answers with the deliver subject that was asked for, since some clients subscribe to the one in the answer.
func (g *gate) createReader(request *nats.Msg, body []byte) {
	ctx, cancel := lookupContext()
	defer cancel()
	reply, err := g.own.Conn().RequestWithContext(ctx, request.Subject, body)
	if err != nil {
		refuse(request, err)
		return
	}
	_ = request.Respond(bytes.Replace(reply.Data, []byte(`"deliver_subject":"`+outbox), []byte(`"deliver_subject":"`+inbox), 1))
}

// refuse answers as JetStream would: with a status where messages are expected, and otherwise with an error.
func refuse(request *nats.Msg, reason error) {
	refusal := &jetstream.APIError{Code: http.StatusForbidden, Description: reason.Error()}
	errors.As(reason, &refusal)
	reply := nats.NewMsg(request.Reply)
	switch {
	case !strings.HasPrefix(request.Subject, "$JS.API."):
		return // any answer to an acknowledgement would confirm it
	case strings.HasPrefix(request.Subject, pull), strings.HasPrefix(request.Subject, directGet):
		reply.Header = nats.Header{"Status": {strconv.Itoa(refusal.Code)}, "Description": {refusal.Description}}
	default:
		reply.Data, _ = json.Marshal(map[string]any{"error": refusal})
	}
	_ = request.RespondMsg(reply) // there may be no reply subject
}

// Refused reports whether a request failed because a consumer's login may not make it.
func Refused(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.Code == http.StatusForbidden
}

func lookupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), lookupTimeout)
}
