package api

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestLogbookKeepsTheNewestRecordsWithinItsBounds(t *testing.T) {
	var book Logbook
	log := slog.New(book.Handler())
	log.Error("forgotten")
	for n := range keptRecords {
		log.With("instance", []string{"even", "odd"}[n%2]).Info("step", "n", n)
	}
	log.Debug("unwanted")
	log.Warn("last", "password", conf.Secret("hunter2"))
	for filter, want := range map[logFilter]string{
		{Limit: 2}:                        "odd step map[n:1999]; last map[password:***];",
		{Limit: 2, Instance: "even"}:      "even step map[n:1996];even step map[n:1998];",
		{Limit: 9, Level: slog.LevelWarn}: " last map[password:***];",
	} {
		var got string
		for _, r := range book.newest(filter) {
			got += fmt.Sprintf("%s %s %v;", r.Instance, r.Message, r.Fields)
		}
		if got != want {
			t.Errorf("%+v gives %q, want %q", filter, got, want)
		}
	}
	for range maxRecords {
		log.Info("long", "text", strings.Repeat("x", 10*maxFieldRunes))
	}
	if long := book.newest(logFilter{Limit: maxRecords}); len(long) > maxLogsBytes/maxFieldRunes+1 || len(long[0].Fields["text"]) != maxFieldRunes {
		t.Errorf("got %d records with %d bytes each", len(long), len(long[0].Fields["text"]))
	}
}
