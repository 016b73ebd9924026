// Package config reads the settings that every program shares, and finds a local server through its data folder.
package config

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/caarlos0/env/v11"

	"skillbus/internal/breaker"
	"skillbus/internal/model"
	"skillbus/internal/tool"
)

// DefaultDataDir is where a local server keeps its data.
const DefaultDataDir = ".skillbus"

// Config is a process's settings. docs/configuration.md describes each.
type Config struct {
	NATSURL       string `env:"SKILLBUS_NATS_URL"`
	NATSCA        string `env:"SKILLBUS_NATS_CA"`
	ClickHouseDSN string `env:"SKILLBUS_CLICKHOUSE_DSN"`
	AdminKey      string `env:"SKILLBUS_ADMIN_KEY"`

	BaseURL        string `env:"OPENAI_BASE_URL"`
	APIKey         string `env:"OPENAI_API_KEY"`
	Model          string `env:"SKILLBUS_MODEL"`
	SmallModel     string `env:"SKILLBUS_SMALL_MODEL"`
	FallbackModel  string `env:"SKILLBUS_FALLBACK_MODEL"`
	EmbeddingModel string `env:"SKILLBUS_EMBEDDING_MODEL"`

	AllowCommands  bool `env:"SKILLBUS_ALLOW_COMMANDS"`
	UnmaskedTraces bool `env:"SKILLBUS_UNMASKED_TRACES"`

	TokenRate float64 `env:"SKILLBUS_TOKEN_RATE" envDefault:"2"`

	Concurrency    int           `env:"SKILLBUS_CONCURRENCY"    envDefault:"2048"`
	AckWait        time.Duration `env:"SKILLBUS_ACK_WAIT"       envDefault:"10s"`
	Drain          time.Duration `env:"SKILLBUS_DRAIN"          envDefault:"30s"`
	InputDeadline  time.Duration `env:"SKILLBUS_INPUT_DEADLINE" envDefault:"24h"`
	MaxBacklog     int           `env:"SKILLBUS_MAX_BACKLOG" envDefault:"500"`
	MaxActiveUsers int           `env:"SKILLBUS_MAX_ACTIVE_USERS" envDefault:"10000"`
	// RetentionDays is 0 when it is not set, and then the streams keep what they have.
	RetentionDays int `env:"SKILLBUS_RETENTION_DAYS"`

	// Environment is what tools' ${NAME} reads.
	Environment map[string]string
	// DataDir is where to look for a local server.
	DataDir string
}

// FromEnviron reads the settings from KEY=value pairs.
func FromEnviron(environ []string) (*Config, error) {
	c := &Config{Environment: env.ToMap(environ), DataDir: DefaultDataDir}
	var invalid env.ParseError
	if err := env.ParseWithOptions(c, env.Options{Environment: c.Environment}); errors.As(err, &invalid) {
		return nil, fmt.Errorf("%s: %w", variableOf(invalid.Name), invalid.Err)
	} else if err != nil {
		return nil, err
	}
	switch {
	case c.Concurrency < 1:
		return nil, errors.New("SKILLBUS_CONCURRENCY must be 1 or more")
	case !(c.TokenRate > 0 && c.TokenRate <= 1e9):
		return nil, errors.New("SKILLBUS_TOKEN_RATE must be more than 0")
	case c.MaxBacklog < 1 || c.MaxActiveUsers < 1:
		return nil, errors.New("SKILLBUS_MAX_BACKLOG and SKILLBUS_MAX_ACTIVE_USERS must be 1 or more")
	case c.AckWait < 100*time.Millisecond:
		return nil, errors.New("SKILLBUS_ACK_WAIT must be 100ms or more")
	case c.InputDeadline <= 0:
		return nil, errors.New("SKILLBUS_INPUT_DEADLINE must be more than 0")
	case c.RetentionDays < 1 && c.Environment["SKILLBUS_RETENTION_DAYS"] != "" || c.RetentionDays > 18000:
		return nil, errors.New("SKILLBUS_RETENTION_DAYS must be from 1 to 18000")
	}
	return c, nil
}

// Tools returns what the operator allows tools.
func (c *Config) Tools(board breaker.Board) tool.Options {
	return tool.Options{AllowCommands: c.AllowCommands, Getenv: func(name string) string { return c.Environment[name] }, Board: board}
}

// Retention is RetentionDays as a length of time.
func (c *Config) Retention() time.Duration { return time.Duration(c.RetentionDays) * 24 * time.Hour }

func variableOf(field string) string {
	found, _ := reflect.TypeFor[Config]().FieldByName(field)
	return found.Tag.Get("env")
}

// Models returns the settings of the model client.
func (c *Config) Models() model.Config {
	return model.Config{BaseURL: c.BaseURL, APIKey: c.APIKey, Main: c.Model, Small: c.SmallModel, Fallback: c.FallbackModel, Embedding: c.EmbeddingModel}
}
