package rules

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/conf"
)

// Router chooses topics and partitions as Canal's queue producers do.
type Router struct {
	settings               conf.CanalOutput
	topics, counts, hashes []rule
}

// rule is a pattern with the topic, count or columns written beside it.
type rule struct {
	matches func(name string) (bool, error)
	// forTables and forSchemas say which names a topic rule is tried against.
	forTables, forSchemas bool
	argument              string
}

// NewRouter compiles an output's routing rules.
func NewRouter(settings conf.CanalOutput) (*Router, error) {
	r := &Router{settings: settings}
	if settings.Partition < 0 || settings.Partitions < 0 {
		return nil, fmt.Errorf("canal.partition and canal.partitions cannot be negative")
	}
	var err error
	if r.topics, err = parseRules(settings.DynamicTopic, cutTopic); err != nil {
		return nil, fmt.Errorf("canal.dynamic_topic: %w", err)
	}
	if r.hashes, err = parseRules(settings.PartitionHash, cutArgument); err != nil {
		return nil, fmt.Errorf("canal.partition_hash: %w", err)
	}
	if r.counts, err = parseRules(settings.TopicPartitions, cutArgument); err != nil {
		return nil, fmt.Errorf("canal.topic_partitions: %w", err)
	}
	for _, rule := range r.counts {
		if count, err := strconv.Atoi(rule.argument); err != nil || count < 1 {
			return nil, fmt.Errorf("canal.topic_partitions: %q is not a count; write TOPIC:COUNT", rule.argument)
		}
	}
	return r, nil
}

func cutTopic(text string) (source, topic string) {
	if topic, source, found := strings.Cut(text, ":"); found {
		return source, topic
	}
	return text, ""
}

func cutArgument(text string) (source, argument string) {
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
		return text[:colon], text[colon+1:]
	}
	return text, ""
}

func parseRules(text string, cut func(string) (source, argument string)) ([]rule, error) {
	var parsed []rule
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		source, argument := cut(item)
		source = strings.TrimSpace(source)
		next := rule{argument: strings.TrimSpace(argument), forTables: true, forSchemas: true}
		next.matches = func(name string) (bool, error) { return strings.EqualFold(name, source), nil }
		if strings.ContainsAny(source, `*?+|(){}[]\$^`) {
			matcher, err := compile(source)
			if err != nil {
				return nil, err
			}
			next.matches = matcher.MatchName
			next.forTables = strings.Contains(source, `\.`)
			next.forSchemas = !next.forTables
		}
		parsed = append(parsed, next)
	}
	return parsed, nil
}

// first returns the first rule that applies and matches name, or nil.
func first(list []rule, name string, applies func(rule) bool) (*rule, error) {
	for i, rule := range list {
		if applies != nil && !applies(rule) {
			continue
		}
		if ok, err := rule.matches(name); ok || err != nil {
			return &list[i], err
		}
	}
	return nil, nil
}

// Splits reports whether a transaction may be spread over topics or partitions.
func (r *Router) Splits() bool { return len(r.topics) > 0 || r.Hashes() }

// Hashes reports whether partitions come from a hash.
func (r *Router) Hashes() bool { return len(r.hashes) > 0 }

// Topic returns the topic of a table, or of a database if table is empty.
func (r *Router) Topic(schema, table string) (string, error) {
	if len(r.topics) == 0 {
		return r.settings.Topic, nil
	}
	topic := r.settings.Topic
	if schema != "" && table != "" {
		name := schema + "." + table
		found, err := first(r.topics, name, func(rule rule) bool { return rule.forTables })
		if found == nil {
			name = schema
			found, err = first(r.topics, name, func(rule rule) bool { return rule.forSchemas })
		}
		switch {
		case err != nil:
			return "", err
		case found != nil && found.argument != "":
			topic = found.argument
		case found != nil:
			topic = strings.ToLower(name)
		}
	}
	return strings.ReplaceAll(topic, ".", "_"), nil
}

// Route is where the rows of one table go.
type Route struct {
	Topic string
	// Count is the number of partitions that rows are spread over. If it is 0, all go to Fixed.
	Count, Fixed int
	// A row's hash is Start XOR the Hash of each value in Columns, or in the primary key.
	Start   int32
	Columns []string
	ByKey   bool
}

// Route returns the route of a table's rows.
func (r *Router) Route(schema, table string) (Route, error) {
	topic, err := r.Topic(schema, table)
	if err != nil || !r.Hashes() {
		return Route{Topic: topic, Fixed: r.settings.Partition}, err
	}
	count := max(r.settings.Partitions, 1)
	if counted, err := first(r.counts, topic, nil); err != nil {
		return Route{}, err
	} else if counted != nil {
		count, _ = strconv.Atoi(counted.argument) // NewRouter checked it
	}
	route := Route{Topic: topic}
	found, err := first(r.hashes, schema+"."+table, nil)
	if found == nil || err != nil {
		return route, err
	}
	if found.argument == "" {
		route.Fixed = Partition(Hash([]byte(table)), count)
		return route, nil
	}
	route.Count, route.ByKey = count, strings.EqualFold(found.argument, "$pk$")
	if !route.ByKey {
		route.Columns = strings.Split(found.argument, "^")
	}
	if !r.settings.HashWithoutDatabase {
		route.Start = Hash([]byte(schema))
	}
	return route, nil
}

// Hash is Java's String.hashCode of UTF-8 text.
func Hash(text []byte) int32 {
	var hash int32
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash, text = 31*hash+r, text[size:]
	}
	return hash
}

// Partition maps a hash to one of count partitions.
func Partition(hash int32, count int) int {
	return int(max(int64(hash), -int64(hash)) % int64(count))
}
