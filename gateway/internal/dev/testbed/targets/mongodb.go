package targets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoDB is a standalone server.
var MongoDB = Kind{Name: "mongodb", Heavy: true, Start: func(dir string) (Server, error) { return StartMongoDB(dir, false) }}

// MongoDBReplicaSet is a replica set with one member.
var MongoDBReplicaSet = Kind{Name: "mongodb-replica-set", Heavy: true, Start: func(dir string) (Server, error) {
	s, err := StartMongoDB(dir, true)
	return mongoDirect{s}, err
}}

// mongoDirect keeps a client from learning the member's own address, and so from going around a test's proxy.
type mongoDirect struct{ Server }

func (s mongoDirect) URL() string { return s.Server.URL() + "/?directConnection=true" }

type mongoServer struct {
	dir, address string
	command      []string
	client       *mongo.Client
	// Closing lifeline kills the server.
	lifeline io.Closer
	exited   chan struct{}
}

// StartMongoDB starts a server that asks for a login. The flags are passed to mongod.
func StartMongoDB(dir string, replicaSet bool, flags ...string) (Server, error) {
	program, err := mongoProgram()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &mongoServer{dir: dir, address: listener.Addr().String()}
	_, port, _ := net.SplitHostPort(s.address)
	data, keyFile := filepath.Join(dir, "data"), filepath.Join(dir, "key")
	s.command = append([]string{
		program, "--dbpath", data, "--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket", "--auth", "--quiet",
		"--wiredTigerCacheSizeGB", "0.5", "--setParameter", "diagnosticDataCollectionEnabled=false",
	}, flags...)
	if replicaSet {
		s.command = append(s.command, "--replSet", "test", "--keyFile", keyFile, "--oplogSize", "256")
	}
	if err = errors.Join(listener.Close(), os.MkdirAll(data, 0o700), os.WriteFile(keyFile, []byte("onlyfortests"), 0o600)); err != nil {
		return nil, err
	}
	if err = s.setUp(replicaSet); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// mongoProgram has the repository's script fetch the server.
func mongoProgram() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the repository: %w", err)
	}
	script := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), ".ci", "install")
	if output, err := exec.Command(script, "mongodb").CombinedOutput(); err != nil {
		return "", fmt.Errorf("install MongoDB: %w\n%s", err, output)
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if os.Getuid() == 0 {
		cache = "/var/cache"
	} else if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "sluice", "mongodb", "bin", "mongod"), nil
}

// setUp makes the first login, which a local client may do without one.
func (s *mongoServer) setUp(replicaSet bool) error {
	if err := s.launch(); err != nil {
		return err
	}
	ctx := context.Background()
	guest, err := mongo.Connect(options.Client().SetHosts([]string{s.address}).SetDirect(true))
	if err != nil {
		return err
	}
	defer guest.Disconnect(ctx) //nolint:errcheck // nothing is left to send
	admin := guest.Database("admin")
	if err := s.await(guest, false); err != nil {
		return err
	}
	if replicaSet {
		config := bson.M{"_id": "test", "members": bson.A{bson.M{"_id": 0, "host": s.address}}}
		if err := admin.RunCommand(ctx, bson.M{"replSetInitiate": config}).Err(); err != nil {
			return err
		}
	}
	if err := s.await(guest, true); err != nil {
		return err
	}
	user := bson.D{{Key: "createUser", Value: "sluice"}, {Key: "pwd", Value: "mongo-secret"}, {Key: "roles", Value: bson.A{"root"}}}
	if err := admin.RunCommand(ctx, user).Err(); err != nil {
		return err
	}
	// The one member is a majority.
	s.client, err = mongo.Connect(options.Client().ApplyURI(s.URL() + "/?directConnection=true&w=1&journal=true"))
	return err
}

func (s *mongoServer) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// The server ends with its input, and so with this process.
	cmd := exec.Command("sh", append([]string{"-c", `exec 3<&0; (read -r _ <&3; kill -9 $$) & exec "$@"`, "sh"}, s.command...)...)
	cmd.Stdout, cmd.Stderr = log, log
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.lifeline, s.exited = lifeline, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// await returns when the server answers, and if asked when it also takes writes.
func (s *mongoServer) await(client *mongo.Client, writable bool) error {
	patience := time.After(3 * time.Minute)
	for {
		var hello struct {
			Writable bool `bson:"isWritablePrimary"`
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		err := client.Database("admin").RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello)
		cancel()
		if err == nil && (hello.Writable || !writable) {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.exited:
		case <-patience:
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("MongoDB did not start: %v\n%s", err, log[max(0, len(log)-4000):])
	}
}

func (s *mongoServer) URL() string { return "mongodb://sluice:mongo-secret@" + s.address }

func (s *mongoServer) Kill() {
	if s.lifeline != nil {
		_ = s.lifeline.Close()
		<-s.exited
	}
}

func (s *mongoServer) Restart() error {
	s.Kill()
	if err := s.launch(); err != nil {
		return err
	}
	return s.await(s.client, true)
}

func (s *mongoServer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.client.Disconnect(ctx)
	s.Kill()
}
