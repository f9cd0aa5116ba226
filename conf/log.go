package conf

const (
	defaultLogLevel  = "info"
	defaultLogFormat = "text"
)

// Log says what a gateway writes to its standard error.
type Log struct {
	Level  string `koanf:"level" oneof:"debug info warn error"`
	Format string `koanf:"format" oneof:"text json"`
}

func (l *Log) fillDefaults() {
	fill(&l.Level, defaultLogLevel)
	fill(&l.Format, defaultLogFormat)
}
