// Package conf loads and validates Sluice's configuration, as the gateway does.
//
// A tool that checks or generates the files needs Load and Config.LoadInstance. The other functions
// serve the gateway, which also takes definitions through its API and shows them without their secrets.
// Plugins and consumers need nothing from here.
//
// The structs are the schema: a field with a koanf tag is a key. A oneof tag lists its choices, and a default tag
// gives its value when it is missing, an empty word or a count of 0. A conf tag marks a path on the host ("path"), a plugin ("module"),
// an address to bind ("listen"), a URL with an account ("url") or a format's name ("format").
// Each secret has one more key, which ends in _file.
package conf

import (
	"time"
)

// Config is the content of sluice.yaml. Paths are absolute once loaded.
type Config struct {
	DataDir string `koanf:"data_dir" conf:"path"`
	NATS    NATS   `koanf:"nats"`
	HTTP    HTTP   `koanf:"http"`
	Canal   Canal  `koanf:"canal"`
	Alarms  Alarms `koanf:"alarms"`
	Log     Log    `koanf:"log"`
	// Definitions says whether instances may also be stored in NATS, and which definition counts if a file has the same name.
	Definitions string `koanf:"definitions" oneof:"both files nats" default:"both"`
	// Path is the file that was read, if any.
	Path string `koanf:"-"`

	// defaults is the block that instances inherit, and formats are those that their outputs may have.
	defaults map[string]any
	formats  []string
	// secretFiles is where the secrets came from that are not written in place.
	secretFiles secretFiles
}

// NATS selects the embedded server (Listen) or an external one (URL).
type NATS struct {
	Listen      string `koanf:"listen" conf:"listen" default:"127.0.0.1:4222"`
	URL         string `koanf:"url" secret:"url"`
	User        string `koanf:"user"`
	Password    Secret `koanf:"password"`
	Token       Secret `koanf:"token"`
	Credentials string `koanf:"credentials" conf:"path"`
	TLS         TLS    `koanf:"tls"`
	// Domain is the JetStream domain to use through an external server, such as the hub's through a leaf node.
	Domain string `koanf:"domain"`
	Hub    Hub    `koanf:"hub"`
	// Consumer is the embedded server's login for programs that only read changes.
	Consumer Login `koanf:"consumer"`
	// Consumers holds the embedded server's logins that read only some subjects, by their users.
	Consumers map[string]Team `koanf:"consumers"`
	// Replicas is the number of copies of each stream; 0 means 3 on a cluster and 1 otherwise.
	Replicas int `koanf:"replicas"`
	// AdminTokenFile is where in the data directory the embedded server keeps the token that it makes for its administrator.
	AdminTokenFile string `koanf:"-"`
}

// HTTP is the listener for health, metrics, the API and the console.
type HTTP struct {
	Listen string `koanf:"listen" conf:"listen" default:"127.0.0.1:8089"`
	// Token may do everything in the API. It beats TokenFile, and without either one is made in the data directory.
	Token     Secret `koanf:"token"`
	TokenFile string `koanf:"token_file" conf:"path"`
	// ReadToken changes nothing and sees no unmasked rows. It is set or made as Token is.
	ReadToken     Secret `koanf:"read_token"`
	ReadTokenFile string `koanf:"read_token_file" conf:"path"`
	// TLS is on when Cert and Key are set. CA and ServerName are for the command line.
	TLS TLS `koanf:"tls"`
}

// Alarms says where alarms go besides the log and NATS, and when lag is one.
type Alarms struct {
	// Webhook is a URL to which each alarm is posted.
	Webhook Secret        `koanf:"webhook"`
	Lag     time.Duration `koanf:"lag" default:"5m"`
}

// Log says what a gateway writes to its standard error.
type Log struct {
	Level  string `koanf:"level" oneof:"debug info warn error" default:"info"`
	Format string `koanf:"format" oneof:"text json" default:"text"`
}

// TLS names the files of a TLS connection.
type TLS struct {
	// Mode, for MySQL and PostgreSQL alone, is disabled, preferred, required, verify_ca or verify_identity.
	Mode       string `koanf:"mode" oneof:"disabled preferred required verify_ca verify_identity"`
	CA         string `koanf:"ca" conf:"path"`
	Cert       string `koanf:"cert" conf:"path"`
	Key        string `koanf:"key" conf:"path"`
	ServerName string `koanf:"server_name"`
}

// Secret is text that prints and marshals as "***". Convert it to a string to use it.
type Secret string

func (Secret) String() string { return "***" }

// MarshalText hides the secret from logs and replies.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Size is a number of bytes, written as 10GiB, 512MB or 1024.
type Size int64

// Instance is the content of instances/NAME.yaml, with defaults filled in.
type Instance struct {
	Name string `koanf:"-"`
	// Path is the file that defines the instance, or else Revision is that of its definition in NATS.
	Path     string `koanf:"-"`
	Revision uint64 `koanf:"-"`
	// Scripts holds, by their paths, the modules of the plugins' scripts that have been read already.
	Scripts map[string][]byte `koanf:"-"`
	// SecretFiles lists the files whose secrets were read with the definition.
	SecretFiles []string `koanf:"-"`
	// Sources holds the one source, under the instance's name, or the members of a group.
	Sources  map[string]Source `koanf:"-"`
	Tables   Tables            `koanf:"tables"`
	Plugins  []Plugin          `koanf:"plugins"`
	Outputs  []Output          `koanf:"outputs"`
	Sinks    map[string]Sink   `koanf:"sinks"`
	Views    map[string]View   `koanf:"views"`
	Lookups  map[string]Lookup `koanf:"lookups"`
	Stream   Stream            `koanf:"stream"`
	History  History           `koanf:"history"`
	Snapshot Snapshot          `koanf:"snapshot"`
	// Statements is what to do with DML logged as SQL: halt, publish or skip.
	Statements string `koanf:"statements" oneof:"halt publish skip" default:"halt"`
	// OnTableError is what to do with rows that cannot be decoded: halt or skip.
	OnTableError string `koanf:"on_table_error" oneof:"halt skip" default:"halt"`
	// Cascades is what to do about the rows that foreign keys delete and change: publish or ignore.
	Cascades string `koanf:"cascades" oneof:"publish ignore" default:"publish"`
	// Paused stops the reading of the sources.
	Paused bool `koanf:"paused"`
	// OriginalSQL adds the text of rows-query events to messages.
	OriginalSQL bool `koanf:"original_sql"`
}

// Source is one MySQL or MariaDB server, or a folder of binlog files.
type Source struct {
	// Address (host:port), or Dir for file://, and User and Password come from the url key and its siblings.
	Address  string `koanf:"-"`
	Dir      string `koanf:"-"`
	User     string `koanf:"user"`
	Password Secret `koanf:"password"`
	// PasswordFile, if set, stands in place of Password. CurrentPassword reads it.
	PasswordFile string `koanf:"password_file" conf:"path"`
	// AllowCleartextPassword lets a server that asks for mysql_clear_password have it without TLS.
	AllowCleartextPassword bool `koanf:"allow_cleartext_password" secret:"destination"`
	TLS                    TLS  `koanf:"tls" secret:"destination"`
	// ServerID is the replica id to use; 0 picks one that no other replica has.
	ServerID uint32 `koanf:"server_id"`
	Start    Start  `koanf:"start"`
	// Timeout is how long the server may be silent before Sluice reconnects.
	Timeout time.Duration `koanf:"timeout" default:"15s"`
	// SchemaFile holds CREATE statements for the tables as they were at the start position.
	SchemaFile string `koanf:"schema_file" conf:"path"`
	// Standby lists the host:port of servers that may take this one's place. They share its account.
	Standby  []string `koanf:"standby" secret:"destination"`
	Failover Failover `koanf:"failover"`
	// OnPurged is what to do when the binlog no longer reaches the cursor: halt or skip.
	OnPurged string `koanf:"on_purged" oneof:"halt skip" default:"halt"`
}

// Failover says when and how a source moves to another server.
type Failover struct {
	// Attempts is how many connections, Interval apart, must fail before a standby is tried.
	Attempts int           `koanf:"attempts" default:"3"`
	Interval time.Duration `koanf:"interval" default:"1s"`
	// Wait is how long a server that is behind may gain no ground before the source halts.
	Wait time.Duration `koanf:"wait" default:"30s"`
	// Rewind is how far to go back on a server without GTIDs.
	Rewind time.Duration `koanf:"rewind" default:"1m"`
}

// Start is where the first run begins. Exactly one of At, File, GTID, Time and Age is set.
type Start struct {
	At     string    `koanf:"-"` // now, earliest or snapshot
	File   string    `koanf:"file"`
	Offset uint64    `koanf:"offset"`
	GTID   string    `koanf:"gtid"`
	Time   time.Time `koanf:"time"`
	// Age counts back from the first run. It stays an age here, so that a file means the same whenever it is read.
	Age time.Duration `koanf:"-"`
}

// Tables selects tables by whole-name RE2 patterns, in any letter case.
type Tables struct {
	Include []string `koanf:"include"`
	Exclude []string `koanf:"exclude"`
	// Optional lists the patterns above whose tables need not exist, though a real name is one letter away.
	Optional []string `koanf:"optional"`
	// Lookaround also admits the Perl patterns that RE2 lacks, such as (?!tmp_), under a time limit.
	Lookaround bool `koanf:"lookaround"`
}

// Plugin is one step of a chain.
type Plugin struct {
	// Use is a stock plugin's name, the path of a script or a .wasm file, or "store:NAME" for a pushed plugin.
	Use string `koanf:"use" conf:"module" secret:"destination"`
	// SHA256 pins the module's digest.
	SHA256  string         `koanf:"sha256"`
	With    map[string]any `koanf:"with" secret:"plugin"`
	OnError string         `koanf:"on_error" oneof:"halt dead_letter skip" default:"halt"`
	Limits  Limits         `koanf:"limits"`
}

// Limits bounds one copy of a plugin, and one call to it.
type Limits struct {
	Memory Size          `koanf:"memory"`
	Time   time.Duration `koanf:"time"`
	Output Size          `koanf:"output"`
}

// Lookup is a parameterised query on the source that plugins may run by name.
type Lookup struct {
	SQL     string        `koanf:"sql"`
	Timeout time.Duration `koanf:"timeout" default:"2s"`
}

// Output is one rendering of an instance's changes, identified by its Prefix.
type Output struct {
	Format    string    `koanf:"format" conf:"format" default:"json"`
	Prefix    string    `koanf:"prefix" secret:"destination"`
	Tables    Tables    `koanf:"tables"`
	Plugins   []Plugin  `koanf:"plugins"`
	Partition Partition `koanf:"partition"`
	// RowsPerMessage limits the rows in a message; 0 leaves only MaxMessageBytes.
	RowsPerMessage  int  `koanf:"rows_per_message"`
	MaxMessageBytes Size `koanf:"max_message_bytes" default:"512KiB"`
	Pack            bool `koanf:"pack"`
	// CommitRecords adds a record at each commit with the row count per subject.
	CommitRecords  bool `koanf:"commit_records"`
	BigintAsString bool `koanf:"bigint_as_string"`
	NestedJSON     bool `koanf:"nested_json"`
	// TimeZone is where Canal's formats print TIMESTAMP values: an IANA name or +08:00. The default is UTC.
	TimeZone string      `koanf:"time_zone"`
	Canal    CanalOutput `koanf:"canal"`
	Debezium Debezium    `koanf:"debezium"`

	Kafka    Kafka    `koanf:"kafka"`
	RocketMQ RocketMQ `koanf:"rocketmq"`
	RabbitMQ RabbitMQ `koanf:"rabbitmq"`
	Webhook  Webhook  `koanf:"webhook"`
}

// Partition spreads an output over Count subjects for each table. It is off when Count is 0.
type Partition struct {
	Count   int      `koanf:"count"`
	By      string   `koanf:"by" oneof:"table key columns"`
	Columns []string `koanf:"columns"`
}

// Stream bounds an instance's stream.
type Stream struct {
	MaxBytes Size          `koanf:"max_bytes" default:"10GiB"`
	MaxAge   time.Duration `koanf:"max_age" default:"7d"`
	WhenFull string        `koanf:"when_full" oneof:"pause drop" default:"pause"`
	// MaxBytesIsDefault says that no limit was set, so that the gateway may lower it to what fits.
	MaxBytesIsDefault bool `koanf:"-"`
}

// Snapshot says how hard a snapshot may work the source.
type Snapshot struct {
	// RowsPerSecond is 0 for no limit.
	RowsPerSecond int `koanf:"rows_per_second"`
	// ChunkRows is the most rows that one query reads.
	ChunkRows int `koanf:"chunk_rows" default:"20000"`
}

// History says how often the schema history is snapshotted and how long it is kept.
type History struct {
	SnapshotEvery int           `koanf:"snapshot_every" default:"1000"` // statements
	MaxAge        time.Duration `koanf:"max_age" default:"15d"`
}
