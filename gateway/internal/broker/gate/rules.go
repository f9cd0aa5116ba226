package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	changesStream  = regexp.MustCompile(`^SLUICE_[\w-]{1,64}$`)
	payloadsStream = regexp.MustCompile(`^OBJ_SLUICE_[\w-]{1,64}_rows$`)
	// ownReader matches the consumers that keep the places of Canal's clients and of Kafka relays.
	ownReader     = regexp.MustCompile(`^(canal_-?\d+|kafka_.*_[0-9a-f]{8})$`)
	commitRecords = regexp.MustCompile(`^_sluice\.[^.]+\.log\.commit\.`)
	// These two go into subjects of the gate's own requests.
	consumerName = regexp.MustCompile(`^[^.*>\pZ\pC]{1,255}$`)
	encodedName  = regexp.MustCompile(`^[\w=-]{1,255}$`)

	errNotAllowed = errors.New("a consumer's login may only read the outputs of Sluice's instances")
	errTooWide    = errors.New("a consumer's login needs a filter within an output's subjects, such as cdc.INSTANCE.>")
	errOwnReader  = errors.New("consumers of that name are Sluice's own")
	errPush       = errors.New("a consumer's login needs a pull consumer")
)

// vet returns the body to pass on, given the tokens of a request's subject after $JS.
func (g *gate) vet(tokens []string, body []byte) ([]byte, error) {
	var rest []string
	is := func(prefix string, more int) bool {
		words := strings.Split(prefix, ".")
		if len(tokens) < len(words)+more || !slices.Equal(tokens[:len(words)], words) {
			return false
		}
		rest = tokens[len(words):]
		return true
	}
	switch {
	// The longer forms of these two name a domain and an account first.
	case is("ACK", 9), is("FC", 5):
		return body, g.vetExisting(rest[2], rest[3])
	case is("ACK", 7) && len(rest) == 7, is("FC", 3) && len(rest) == 3, is("API.CONSUMER.MSG.NEXT", 2),
		is("API.CONSUMER.INFO", 2), is("API.CONSUMER.DELETE", 2), is("API.CONSUMER.RESET", 2),
		is("API.CONSUMER.PAUSE", 2), is("API.CONSUMER.UNPIN", 2):
		return body, g.vetExisting(rest[0], rest[1])
	case is("API.CONSUMER.CREATE", 1), is("API.CONSUMER.DURABLE.CREATE", 2):
		return g.vetCreation(rest, body)
	case is("API.INFO", 0), is("API.STREAM.NAMES", 0), is("API.STREAM.LIST", 0),
		(is("API.CONSUMER.NAMES", 1) || is("API.CONSUMER.LIST", 1)) && changesStream.MatchString(rest[0]):
		return body, nil
	case is("API.STREAM.INFO", 1) && (changesStream.MatchString(rest[0]) || payloadsStream.MatchString(rest[0])):
		return nil, nil // a body could ask for the names of all payloads
	case is("API.DIRECT.GET", 2):
		return nil, g.vetPayload(rest[0], strings.Join(rest[1:], "."))
	case is("API.DIRECT.GET", 1), is("API.STREAM.MSG.GET", 1):
		var get server.JSApiMsgGetRequest
		if err := cmp.Or(json.Unmarshal(body, &get), g.vetPayload(rest[0], get.LastFor)); err != nil {
			return nil, err
		}
		return json.Marshal(server.JSApiMsgGetRequest{LastFor: get.LastFor})
	}
	return nil, errNotAllowed
}

// vetCreation passes on the request as it understood it, so that the server cannot read it another way.
// path is the stream, and then any name.
func (g *gate) vetCreation(path []string, body []byte) ([]byte, error) {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	stream, config := path[0], &request.Config
	if config.Direct || config.Sourcing {
		return nil, errNotAllowed
	}
	if err := g.vetFilters(stream, config.FilterSubject, config.FilterSubjects); err != nil {
		return nil, err
	}
	for _, name := range append([]string{config.Name, config.Durable}, path[1:min(2, len(path))]...) {
		if name == "" {
			continue
		}
		if err := g.vetExisting(stream, name); err != nil {
			return nil, err
		}
	}
	if config.DeliverSubject != "" {
		to, ok := strings.CutPrefix(config.DeliverSubject, inbox)
		if !ok || !payloadsStream.MatchString(stream) {
			return nil, errPush
		}
		config.DeliverSubject = outbox + to
	}
	return json.Marshal(request)
}

// vetExisting allows the use of a consumer that a consumer's login could have made, or that does not exist.
func (g *gate) vetExisting(stream, name string) error {
	key := stream + "." + name
	switch {
	case g.vetted.has(key):
		return nil
	case !changesStream.MatchString(stream) && !payloadsStream.MatchString(stream), !consumerName.MatchString(name):
		return errNotAllowed
	case ownReader.MatchString(name):
		return errOwnReader
	}
	ctx, cancel := lookupContext()
	defer cancel()
	// The client library would give a push consumer's description only to a caller that knew it for one.
	reply, err := g.own.Conn().RequestWithContext(ctx, "$JS.API.CONSUMER.INFO."+key, nil)
	if err != nil {
		return err
	}
	var found server.JSApiConsumerInfoResponse
	if err := json.Unmarshal(reply.Data, &found); err != nil {
		return err
	}
	if server.IsNatsErr(found.Error, server.JSConsumerNotFoundErr, server.JSStreamNotFoundErr) {
		return nil
	}
	if found.ConsumerInfo == nil || found.Config == nil {
		return errNotAllowed
	}
	if err := g.vetFilters(stream, found.Config.FilterSubject, found.Config.FilterSubjects); err != nil {
		return err
	}
	g.vetted.add(key)
	return nil
}

func (g *gate) vetFilters(stream, one string, several []string) error {
	filters := several
	if one != "" || len(several) == 0 {
		filters = append([]string{one}, several...)
	}
	for _, filter := range filters {
		switch root, _, _ := strings.Cut(filter, "."); {
		case payloadsStream.MatchString(stream) && g.chunks.has(filter):
		case !changesStream.MatchString(stream):
			return errNotAllowed
		case slices.Contains([]string{"", "*", ">", "_sluice"}, root) && !commitRecords.MatchString(filter):
			return errTooWide
		}
	}
	return nil
}

// vetPayload allows an oversized payload to whoever knows its name, which holds a digest of it. Payloads are
// never listed, since some are dead letters.
func (g *gate) vetPayload(stream, subject string) error {
	bucket := "$O." + strings.TrimPrefix(stream, "OBJ_")
	if name, ok := strings.CutPrefix(subject, bucket+".M."); !ok || !payloadsStream.MatchString(stream) || !encodedName.MatchString(name) {
		return errNotAllowed
	}
	ctx, cancel := lookupContext()
	defer cancel()
	objects, err := g.own.Stream(ctx, stream)
	if err != nil {
		return err
	}
	meta, err := objects.GetLastMsgForSubject(ctx, subject)
	if err != nil {
		return err
	}
	var object jetstream.ObjectInfo
	if err := json.Unmarshal(meta.Data, &object); err != nil {
		return err
	}
	g.chunks.add(bucket + ".C." + object.NUID)
	return nil
}
