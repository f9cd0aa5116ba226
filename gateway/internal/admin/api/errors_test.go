package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

func TestStatusIsTheSameForAnErrorFromAnotherGateway(t *testing.T) {
	for cause, want := range map[error]int{
		context.DeadlineExceeded:    http.StatusServiceUnavailable,
		store.ErrNotFound:           http.StatusNotFound,
		registry.ErrChanged:         http.StatusConflict,
		fail(Busy, "one at a time"): http.StatusTooManyRequests,
		fault.Haltf("purged"):       http.StatusUnprocessableEntity,
		errors.New("no such table"): http.StatusUnprocessableEntity,
	} {
		local, remote := fmt.Errorf("shop: %w", cause), new(fault.Error)
		sent, err := json.Marshal(fault.Of(local))
		if err = errors.Join(err, json.Unmarshal(sent, remote)); err != nil {
			t.Fatal(err)
		}
		if here, there := classify(local), classify(remote); statuses[here.Code] != want || !reflect.DeepEqual(there, here) {
			t.Errorf("%v: %+v here and %+v from there, want status %d", cause, here, there, want)
		}
	}
}
