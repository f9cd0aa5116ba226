package tail_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
)

func change(op, table, rest string) string {
	return fmt.Sprintf(`{"op":%q,"schema":"shop","table":%q,"key":["id"],"ts":"2026-12-25T10:00:00.123456Z",%s}`, op, table, rest)
}

func on(subject, payload string) tail.Message {
	return tail.Message{Instance: "main", Prefix: "cdc.main", Subject: "cdc.main." + subject, Payload: []byte(payload)}
}

func emitted(subject, payload string) tail.Message {
	m := on(subject, payload)
	m.Emitted, m.Stored = true, time.Date(2026, 12, 25, 10, 0, 1, 0, time.UTC)
	return m
}

func printed(t *testing.T, p tail.Printer, messages ...tail.Message) string {
	t.Helper()
	var out strings.Builder
	p.Out, p.Zone = &out, time.UTC
	for _, m := range messages {
		if err := p.Print(m); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestChangesAsAPersonReadsThem(t *testing.T) {
	long := strings.Repeat("x", 60)
	payloads := []string{
		change("insert", "book", `"rows":[{"after":{"id":1,"title":"三体","price":"9.50"}},{"after":{"id":18446744073709551615,"title":"Dune II","price":null}}]`),
		change("update", "book", `"rows":[{"before":{"id":1,"title":"三体","price":"9.50"},"after":{"id":1,"title":"三体","price":"12.00"}}]`) + "\n" +
			change("update", "book", `"rows":[{"before":{"id":1},"after":{"title":"NULL"}},{"before":{"id":1,"title":"`+long+`a"},"after":{"id":2,"title":"`+long+`b"}}]`),
		change("ddl", "book", `"sql":"ALTER TABLE book\n  ADD c INT COMMENT '\u001b[2J'"`),
		change("delete", "user", `"rows":[{"before":{"id":2,"\u009b":"a\nb\u202e"}}]`),
		change("snapshot", "book", `"phase":"begin"`),
		change("update", "sale", `"cause":"cascade","rows":[{"before":{"id":1,"book":7},"after":{"id":1,"book":null}}]`),
		`{"database":"shop","table":"book","type":"INSERT","ts":1}`,
		"\x0a\x03not json",
	}
	var messages []tail.Message
	for i, table := range []string{"book", "book", "book", "user", "book", "sale", "book", "book"} {
		messages = append(messages, on("shop."+table, payloads[i]))
	}
	want := `10:00:00.123  insert  shop.book  id=1                     title=三体     price=9.50
10:00:00.123  insert  shop.book  id=18446744073709551615  title=Dune II  price=NULL
10:00:00.123  update  shop.book  id=1                     price=9.50 → 12.00
10:00:00.123  update  shop.book  id=1                     title="NULL"
10:00:00.123  update  shop.book  id=1 → 2  title=…xxxxxxxxxxxxa → …xxxxxxxxxxxxb
10:00:00.123  ddl     shop.book  ALTER TABLE book ADD c INT COMMENT '\x1b[2J'
10:00:00.123  delete  shop.user  id=2  \u009b="a\nb\u202e"
10:00:00.123  snapshot  shop.book  begin
10:00:00.123  update    shop.sale  id=1  book=7 → NULL  (cascade)
`
	if diff := cmp.Diff(want, printed(t, tail.Printer{}, messages...)); diff != "" {
		t.Error(diff)
	}
	coloured := printed(t, tail.Printer{Colour: true}, messages...)
	if stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, ""); stripped != want || coloured == want {
		t.Errorf("colour should add only colour:\n%s", coloured)
	}
	if got := printed(t, tail.Printer{JSON: true}, messages...); got != strings.Join(payloads[:6], "\n")+"\n" {
		t.Errorf("as JSON:\n%s", got)
	}
}

var insert = change("insert", "book", `"rows":[{"after":{"id":1}}]`)

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"cdc.>": true, "cdc.*.shop.book": true, "cdc.other.>": false, "cdc.main": false,
		"shop.book": true, "SHOP.b*": true, "book": true, "shop": true, "boo": false, "shop.user": false, "(": false,
	} {
		got := printed(t, tail.Printer{Selector: tail.Selector{Pattern: tail.NewPattern(pattern)}}, on("shop.book", insert))
		if (got != "") != want {
			t.Errorf("%s printed %q", pattern, got)
		}
	}
}

func TestEmittedMessages(t *testing.T) {
	const head = `{"op":"emit","subject":"cdc.main.events.paid","ts":"2026-12-25T10:00:01Z",`
	long, marks := strings.Repeat("书", 1000), "a"+strings.Repeat("\u0301", 5000)
	for _, test := range []struct{ payload, line, json string }{
		{"{\n \"id\": 18446744073709551615, \"a\": [1.10, \"<\"]}", `{"id":18446744073709551615,"a":[1.10,"<"]}`, `"size":48,"message":{"id":18446744073709551615,"a":[1.10,"<"]}}`},
		{insert, insert, fmt.Sprintf(`"size":%d,"message":%s}`, len(insert), insert)},
		{"{\"a\":\"\u009b\"}", `{"a":"\u009b"}`, "\"size\":10,\"message\":{\"a\":\"\u009b\"}}"},
		{"42", "42", `"size":2,"message":"42"}`},
		{"{paid", "{paid", `"size":5,"message":"{paid"}`},
		{"", `""`, `"size":0,"message":""}`},
		{"a\nb\x1b[2J", `"a\nb\x1b[2J"`, `"size":7,"message":"a\nb\u001b[2J"}`},
		{"\x00\xff", "0x00ff  (binary, 2 B)", `"size":2,"base64":"AP8="}`},
		{strings.Repeat("\xff", 33), "0x" + strings.Repeat("ff", 32) + "…  (binary, 33 B)", `"size":33,"base64":"` + strings.Repeat("/", 44) + `"}`},
		{long, long[:3*199] + "…  (2.9 KiB)", `"size":3000,"message":"` + long + `"}`},
		{marks, marks[:1599] + "  (9.8 KiB)", `"size":10001,"message":"` + marks + `"}`},
	} {
		m := emitted("events.paid", test.payload)
		if diff := cmp.Diff("10:00:01.000  emit    cdc.main.events.paid  "+test.line+"\n", printed(t, tail.Printer{}, m)); diff != "" {
			t.Error(diff)
		}
		if diff := cmp.Diff(head+test.json+"\n", printed(t, tail.Printer{JSON: true}, m)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnEmittedMessageIsSelectedByItsSubject(t *testing.T) {
	const shown, hinted, silent = "shown", "hinted", ""
	for pattern, want := range map[string]string{
		"cdc.main.events.>": shown, "events": shown, "Order": shown, "order.pa*": shown, "events.*": shown,
		"shop.outbox": hinted, "ord": hinted, "cdc.main.shop.book": silent, "search.>": silent,
	} {
		var got string
		m, selector := emitted("events.order.paid", "x"), tail.Selector{Pattern: tail.NewPattern(pattern), Notify: func(string) { got += hinted }}
		if printed(t, tail.Printer{Selector: selector}, m, m) != "" {
			got += shown
		}
		if got != want {
			t.Errorf("with %s it is %q, want %q", pattern, got, want)
		}
	}
}

func TestARoutedChangeSaysWhereItWent(t *testing.T) {
	messages := []tail.Message{on("shop.book", insert), on("eu.shop.book", insert), on("shop.book.7", insert)}
	want := `10:00:00.123  insert  shop.book  id=1
10:00:00.123  insert  shop.book  → cdc.main.eu.shop.book  id=1
10:00:00.123  insert  shop.book  → cdc.main.shop.book.7   id=1
`
	if diff := cmp.Diff(want, printed(t, tail.Printer{}, messages...)); diff != "" {
		t.Error(diff)
	}
	want = insert + "\n" + strings.TrimSuffix(insert, "}") + `,"subject":"cdc.main.eu.shop.book"}` + "\n"
	if diff := cmp.Diff(want, printed(t, tail.Printer{JSON: true}, messages[:2]...)); diff != "" {
		t.Error(diff)
	}
}
