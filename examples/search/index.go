package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

type object = map[string]any

// index speaks the part of the REST API that OpenSearch and Elasticsearch share.
type index struct {
	url  string
	bulk []any
}

func (x *index) create(ctx context.Context) error {
	_, err := x.send(ctx, http.MethodPut, "", object{"mappings": object{"properties": object{
		"title": object{"type": "text"}, "author_name": object{"type": "text"},
		"author_id": object{"type": "long"}, "price": object{"type": "double"},
	}}})
	if err != nil && strings.Contains(err.Error(), "resource_already_exists_exception") {
		return nil
	}
	return err
}

func (x *index) queue(lines ...any) { x.bulk = append(x.bulk, lines...) }

// flush sends the queue. The bulk API answers 200 even if some of its actions failed.
func (x *index) flush(ctx context.Context) error {
	if len(x.bulk) == 0 {
		return nil
	}
	answer, err := x.send(ctx, http.MethodPost, "/_bulk?filter_path=items.*.error", x.bulk...)
	if x.bulk = nil; err == nil && bytes.Contains(answer, []byte(`"error"`)) {
		return fmt.Errorf("the index refused some books: %.1000s", answer)
	}
	return err
}

// byQuery first makes all earlier writes searchable, since a query would miss them.
func (x *index) byQuery(ctx context.Context, action string, request object) error {
	if err := x.flush(ctx); err != nil {
		return err
	}
	if _, err := x.send(ctx, http.MethodPost, "/_refresh"); err != nil {
		return err
	}
	_, err := x.send(ctx, http.MethodPost, "/"+action, request)
	return err
}

func (x *index) send(ctx context.Context, method, path string, lines ...any) ([]byte, error) {
	var body bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&body).Encode(line); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, x.url+path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %.1000s", method, request.URL.Path, response.Status, answer)
	}
	return answer, err
}
