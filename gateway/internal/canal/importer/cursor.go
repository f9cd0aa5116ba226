package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/discovery"
	"github.com/sluice-cdc/sluice/internal/textfile"
)

const defaultFallback = 60 // seconds

// client is a subscription as meta.dat has it.
type client struct {
	Identity struct {
		ID     json.Number `json:"clientId"`
		Filter string      `json:"filter"`
	} `json:"clientIdentity"`
	Cursor *cursor `json:"cursor"`
}

type cursor struct {
	Identity struct {
		Source struct {
			Address string `json:"address"`
			Port    int    `json:"port"`
		} `json:"sourceAddress"`
	} `json:"identity"`
	Position struct {
		GTID      string `json:"gtid"`
		File      string `json:"journalName"`
		Offset    int64  `json:"position"`
		Timestamp int64  `json:"timestamp"`
	} `json:"postion"` // as Canal spells it
}

var shippedSpringFile = regexp.MustCompile(`\b(file|memory|default|group)-instance\.xml$`)

// springFile names the file that tells Canal where cursors are kept, and whether the sources are a group.
func springFile(s *scope) string {
	const setting = "where the cursor is read from, and whether the sources are a group"
	return cmp.Or(s.text(in+s.name+".spring.xml", setting), s.text(in+"global.spring.xml", setting))
}

// clients reads a destination's subscriptions from wherever its Spring file keeps them.
func (im *importer) clients(s *scope) []client {
	const setting = "where the cursor is read from"
	spring := springFile(s)
	if spring != "" && !shippedSpringFile.MatchString(spring) {
		s.warn("%s is not one of Canal's own Spring files, and was not read: check the sources and the start", spring)
	}
	var clients []client
	var err error
	switch servers := s.peek("canal.zkServers"); {
	case im.NoCursor || strings.Contains(spring, "memory-"):
	case strings.Contains(spring, "default-") && servers != "":
		clients, err = clientsInZooKeeper(s.text("canal.zkServers", "canal.zookeeper, and "+setting), s.name)
	default:
		clients, err = im.clientsInFile(s, s.text("canal.file.data.dir", setting))
	}
	if err != nil {
		s.fail("the cursor", fmt.Errorf("%w; --no-cursor imports without it", err))
	}
	return clients
}

func (im *importer) clientsInFile(s *scope, dataDir string) ([]client, error) {
	if !filepath.IsAbs(dataDir) {
		dataDir = filepath.Join(im.confDir, "..", "bin", dataDir) // Canal runs in bin
	}
	for _, dir := range []string{dataDir, im.confDir} {
		path := filepath.Join(dir, s.name, "meta.dat")
		text, err := textfile.Read(path, maxFileMiB)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var meta struct {
			Clients []client `json:"clientDatas"`
		}
		if err := json.Unmarshal(text, &meta); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", path, err)
		}
		return meta.Clients, nil
	}
	return nil, nil
}

func clientsInZooKeeper(servers, destination string) ([]client, error) {
	registry, err := discovery.Connect(servers)
	if err != nil {
		return nil, err
	}
	defer registry.Close()
	subscriptions, err := registry.Subscriptions(destination)
	if err != nil {
		return nil, fmt.Errorf("read ZooKeeper at %s: %w", servers, err)
	}
	var clients []client
	for id, stored := range subscriptions {
		var c client
		c.Identity.ID, c.Identity.Filter = json.Number(id), stored.Filter
		if len(stored.Cursor) > 0 {
			if err := json.Unmarshal(stored.Cursor, &c.Cursor); err != nil {
				return nil, fmt.Errorf("that of client %s in ZooKeeper is damaged: %w", id, err)
			}
		}
		clients = append(clients, c)
	}
	slices.SortFunc(clients, func(a, b client) int { return cmp.Compare(a.Identity.ID, b.Identity.ID) })
	return clients, nil
}

// earliest returns the cursor of the client that is furthest behind, or nil.
func earliest(clients []client) *cursor {
	var cursors []*cursor
	for _, c := range clients {
		if c.Cursor != nil && (c.Cursor.Position.File != "" || c.Cursor.Position.GTID != "") {
			cursors = append(cursors, c.Cursor)
		}
	}
	if len(cursors) == 0 {
		return nil
	}
	return slices.MinFunc(cursors, func(a, b *cursor) int {
		p, q := a.Position, b.Position
		if a.Identity != b.Identity {
			return cmp.Compare(p.Timestamp, q.Timestamp)
		}
		return cmp.Or(cmp.Compare(len(p.File), len(q.File)), cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset))
	})
}

// start returns where a source begins: at the cursor, or else as Canal's keys under master say.
func start(s *scope, master, address string, clients []client) block {
	byGTID, saved := s.flag(in+"gtidon", "outputs.canal.gtid", false), earliest(clients)
	if saved == nil {
		return configuredStart(s, master, byGTID)
	}
	for _, key := range []string{"gtid", "journal.name", "position", "timestamp"} {
		s.note(master+key, outcome{unneeded, "the saved cursor comes first, as in Canal"})
	}
	at, same := saved.Position, saved.isOn(address)
	switch inGroup := master != in+"master."; {
	case byGTID && at.GTID != "" && (same || !inGroup):
		s.warn("resumes where Canal's client stopped, after %s", at.GTID)
		return block{"gtid": at.GTID}
	case same:
		s.warn("resumes where Canal's client stopped, at %s:%d", at.File, at.Offset)
		return block{"file": at.File, "offset": at.Offset}
	}
	fallback := cmp.Or(s.number(in+"fallbackIntervalInSeconds", "source.start"), defaultFallback)
	from := formatTime(at.Timestamp - fallback*1000)
	s.warn("the cursor is on %s:%d and not on %s, so it resumes by time from %s, as Canal would, and may repeat changes. If they are one server, set source.start to {file: %s, offset: %d}",
		saved.Identity.Source.Address, saved.Identity.Source.Port, address, from, at.File, at.Offset)
	return block{"time": from}
}

func configuredStart(s *scope, master string, byGTID bool) block {
	const setting = "source.start"
	gtid, file := s.text(master+"gtid", setting), s.text(master+"journal.name", setting)
	offset, timestamp := s.number(master+"position", setting), s.number(master+"timestamp", setting)
	from, start := "now, and earlier changes are not read", block{}
	switch {
	case byGTID && gtid != "":
		from, start = "after "+gtid, block{"gtid": gtid}
	case file != "" && (offset > 0 || timestamp == 0):
		from, start = fmt.Sprintf("at %s:%d", file, max(offset, 4)), block{"file": file, "offset": offset}
	case timestamp > 0:
		from, start = "at "+formatTime(timestamp), block{"time": formatTime(timestamp)}
	}
	s.warn("has no saved cursor, so it starts %s", from)
	return start
}

func formatTime(milliseconds int64) string {
	return time.UnixMilli(milliseconds).UTC().Format(time.RFC3339)
}

// isOn reports whether the cursor is on the server at address. Java may have stored its name for its number.
func (c *cursor) isOn(address string) bool {
	source := c.Identity.Source
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = address, "3306"
	}
	switch {
	case source.Address == "" || strings.Contains(address, "${"):
		return true
	case port != strconv.Itoa(source.Port):
		return false
	case strings.EqualFold(host, source.Address):
		return true
	}
	// A name that does not resolve matches nothing.
	saved, _ := net.LookupIP(source.Address)
	configured, _ := net.LookupIP(host)
	return slices.ContainsFunc(saved, func(ip net.IP) bool { return slices.ContainsFunc(configured, ip.Equal) })
}
