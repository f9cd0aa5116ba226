package discovery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	retryPause = time.Second
	// withdrawWait is how long a leader that ends waits for ZooKeeper, whose requests take no context.
	withdrawWait = 2 * time.Second
)

// Announce names address as the running server of a destination until ctx ends.
// While another server holds that place, it waits for it.
func (r *Registry) Announce(ctx context.Context, destination, address string, log *slog.Logger) {
	lock, _ := r.locks.LoadOrStore(destination, make(chan struct{}, 1))
	select {
	case lock.(chan struct{}) <- struct{}{}:
	case <-ctx.Done():
		return
	}
	withdrawn := make(chan struct{})
	r.running.Go(func() {
		r.keepAnnounced(ctx, destination, address, log)
		<-lock.(chan struct{})
		close(withdrawn)
	})
	<-ctx.Done()
	select {
	case <-withdrawn:
	case <-time.After(withdrawWait):
	}
}

func (r *Registry) keepAnnounced(ctx context.Context, destination, address string, log *slog.Logger) {
	member, running := r.destination(destination, "cluster", address), r.destination(destination, "running")
	claim, _ := json.Marshal(map[string]any{"active": true, "address": address}) // these always marshal
	defer r.withdraw(member, running)
	for lastProblem := ""; ctx.Err() == nil; {
		var retry <-chan time.Time
		var changed <-chan zk.Event
		err := errors.Join(r.claim(path.Join(r.root, "cluster", address), nil), r.claim(member, nil), r.claim(running, claim))
		if err == nil {
			var holder []byte
			if holder, _, changed, err = r.conn().GetW(running); err == nil && !bytes.Equal(holder, claim) {
				log.Warn("another server is announced in ZooKeeper; waiting for it to leave", "node", running, "holder", string(holder))
			}
		}
		if problem := fmt.Sprint(err); problem != lastProblem && err != nil {
			log.Warn("cannot announce this server in ZooKeeper; trying again", "reason", err)
		}
		if lastProblem = fmt.Sprint(err); err != nil {
			retry = time.After(retryPause)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// claim creates an ephemeral node. One with the same content from another session is this server's
// from before a crash, and would vanish when that session expires, so it is replaced.
func (r *Registry) claim(node string, data []byte) error {
	found, stat, err := r.conn().Get(node)
	if err == nil && stat.EphemeralOwner != r.conn().SessionID() && bytes.Equal(found, data) {
		err = r.conn().Delete(node, stat.Version)
	}
	if err := ignoreMissing(err); err != nil {
		return err
	}
	return r.create(node, data, zk.FlagEphemeral)
}

// withdraw removes those of the nodes that are this session's. If ZooKeeper is away they may stay,
// which is harmless, since a standby gateway serves clients too.
func (r *Registry) withdraw(nodes ...string) {
	for _, node := range nodes {
		if found, stat, err := r.conn().Exists(node); err == nil && found && stat.EphemeralOwner == r.conn().SessionID() {
			_ = r.conn().Delete(node, stat.Version)
		}
	}
}
