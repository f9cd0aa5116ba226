// Package discovery keeps the ZooKeeper nodes through which Canal's cluster clients find their server.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
)

const canalRoot = "/otter/canal"

// Registry is a session with Canal's part of ZooKeeper. It reconnects by itself.
type Registry struct {
	servers []string
	root    string
	client  atomic.Pointer[zk.Conn]
	// locks has a channel for each destination, which is full until its last announcement is withdrawn.
	locks   sync.Map
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Connect takes servers as host:port,host:port[/chroot]. It does not wait for them to answer.
func Connect(servers string) (*Registry, error) {
	hosts, chroot, _ := strings.Cut(servers, "/")
	list := strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
	r := &Registry{servers: list, root: path.Join("/", strings.TrimSpace(chroot), canalRoot)}
	events, disconnect, err := r.connect()
	if err != nil {
		return nil, fmt.Errorf("connect to ZooKeeper at %s: %w", servers, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.running.Go(func() { r.keepConnected(ctx, events, disconnect) })
	return r, nil
}

// Close ends the session, which removes what it announced. The context of each Announce must have ended.
func (r *Registry) Close() {
	r.stop()
	r.running.Wait()
}

func (r *Registry) destination(name string, below ...string) string {
	return path.Join(r.root, "destinations", name, path.Join(below...))
}

// Subscription is what Canal stored for one client id. Either part may be empty.
type Subscription struct {
	Filter string
	Cursor []byte
}

// Subscriptions returns a destination's subscriptions by client id.
func (r *Registry) Subscriptions(destination string) (map[string]Subscription, error) {
	children, _, err := r.conn().Children(r.destination(destination))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	found := map[string]Subscription{}
	for _, id := range children {
		if strings.Trim(id, "-0123456789") != "" {
			continue
		}
		filter, _, filterErr := r.conn().Get(r.destination(destination, id, "filter"))
		cursor, _, cursorErr := r.conn().Get(r.destination(destination, id, "cursor"))
		if err := errors.Join(ignoreMissing(filterErr), ignoreMissing(cursorErr)); err != nil {
			return nil, err
		}
		found[id] = Subscription{string(filter), cursor}
	}
	return found, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// create makes a node and its parents, unless it exists.
func (r *Registry) create(node string, data []byte, flags int32) error {
	_, err := r.conn().Create(node, data, flags, zk.WorldACL(zk.PermAll))
	if errors.Is(err, zk.ErrNoNode) {
		if err = r.create(path.Dir(node), nil, zk.FlagPersistent); err == nil {
			_, err = r.conn().Create(node, data, flags, zk.WorldACL(zk.PermAll))
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}
