package gate

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

const lineEnd = "\r\n"

// protocolError ends a connection. Clients know these texts from the server.
type protocolError string

func (e protocolError) Error() string { return string(e) }

const (
	errLogin         protocolError = "Authorization Violation"
	errMalformed     protocolError = "Unknown Protocol Operation"
	errLongLine      protocolError = "Maximum Control Line Exceeded"
	errLargePayload  protocolError = "Maximum Payload Violation"
	errSubscriptions protocolError = "Maximum Subscriptions Exceeded"
)

func readLine(in *bufio.Reader) (string, error) {
	line, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", errLongLine
	}
	return strings.TrimRight(string(line), lineEnd), err
}

// appendOperation appends a line made of the words that are not empty, and then the payload unless it is nil.
func appendOperation(out, payload []byte, words ...string) []byte {
	for i, word := range words {
		if i > 0 && word != "" {
			out = append(out, ' ')
		}
		out = append(out, word...)
	}
	if payload != nil {
		out = append(append(out, lineEnd...), payload...)
	}
	return append(out, lineEnd...)
}

// readPayload reads size bytes and the end of their line.
func readPayload(in io.Reader, size int) ([]byte, error) {
	if size > server.MAX_PAYLOAD_SIZE {
		return nil, errLargePayload
	}
	payload := make([]byte, size+len(lineEnd))
	if _, err := io.ReadFull(in, payload); err != nil {
		return nil, err
	}
	if string(payload[size:]) != lineEnd {
		return nil, errMalformed
	}
	return payload[:size], nil
}

// isSpace covers every byte at which the server would split a line.
func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func cutWord(text string) (word, rest string) {
	start := 0
	for start < len(text) && isSpace(text[start]) {
		start++
	}
	end := start
	for end < len(text) && (text[end] > ' ' || !isSpace(text[end])) {
		end++
	}
	return text[start:end], text[end:]
}

func cutOperation(line string) (op, arguments string) {
	op, arguments = cutWord(line)
	return strings.ToUpper(op), arguments
}

// appendWords appends the words of a text.
func appendWords(words []string, text string) []string {
	for word, rest := cutWord(text); word != ""; word, rest = cutWord(rest) {
		words = append(words, word)
	}
	return words
}

// envelope is the line before a message: PUB or HPUB from a client, MSG or HMSG from the server.
type envelope struct {
	subject, sid, reply string
	// size includes headerSize.
	headerSize, size int
}

func parseEnvelope(op, arguments string) (e envelope, err error) {
	words := appendWords(make([]string, 0, 5), arguments)
	names, sizes := 1, 1
	if strings.HasSuffix(op, "MSG") {
		names++
	}
	if op[0] == 'H' {
		sizes++
	}
	switch len(words) - names - sizes {
	case 0:
	case 1:
		e.reply = words[names]
	default:
		return e, errMalformed
	}
	if e.subject = words[0]; names == 2 {
		e.sid = words[1]
	}
	if e.size, err = strconv.Atoi(words[len(words)-1]); err == nil && sizes == 2 {
		e.headerSize, err = strconv.Atoi(words[len(words)-2])
	}
	if err != nil || e.headerSize < 0 || e.headerSize > e.size {
		return e, errMalformed
	}
	return e, nil
}
