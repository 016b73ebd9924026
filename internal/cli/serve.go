package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/server"
	"skillbus/internal/skill"
	"skillbus/internal/worker"
)

// serverFlags adds the flags that choose what a server runs. The function that it returns starts that server.
func serverFlags(command *cobra.Command, c *config.Config, defaults server.Options) func(...*skill.Agent) (*server.Server, error) {
	options, flags := defaults, command.Flags()
	flags.StringVar(&options.HTTP, "http", options.HTTP, "the `HOST:PORT` of the gateway and the console")
	flags.StringVar(&options.NATS, "nats-listen", options.NATS, "the `HOST:PORT` of the embedded broker")
	flags.StringSliceVar(&options.Workers, "workers", worker.Names, "the `LIST` of workers to run here, or none")
	flags.StringVar(&options.ClickHouse, "clickhouse", "", "`embedded|off|DSN` (default SKILLBUS_CLICKHOUSE_DSN, or else embedded)")
	return func(agents ...*skill.Agent) (*server.Server, error) {
		options.ClickHouse, options.Progress = cmp.Or(options.ClickHouse, c.ClickHouseDSN, server.Embedded), notes(command)
		for i, name := range options.Workers {
			options.Workers[i] = strings.ToLower(strings.TrimSpace(name))
		}
		if slices.Equal(options.Workers, []string{"none"}) {
			options.Workers = nil
		}
		s, err := server.Start(command.Context(), c, options)
		if err != nil {
			return nil, err
		}
		for _, agent := range agents {
			if slices.Contains(options.Workers, "executor") {
				warnUnready(notes(command), c, agent)
			}
			if err := offer(command.Context(), s.Releases, agent, actor(c)+" ("+command.Name()+")", notes(command)); err != nil {
				return nil, errors.Join(err, s.Stop())
			}
		}
		s.Site.Ready(s.Bus)
		return s, nil
	}
}

func serveCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "serve [AGENT_DIR...]", Short: "Run the broker, ClickHouse, the workers and the gateway, and publish the folders given"}
	start := serverFlags(command, c, server.Options{HTTP: "127.0.0.1:8080", NATS: "127.0.0.1:4222"})
	watching := command.Flags().Bool("watch", false, "publish a folder again whenever it is saved")
	command.RunE = func(command *cobra.Command, dirs []string) error {
		ctx, cancel := context.WithCancel(command.Context())
		defer cancel()
		agents, err := loadAgents(command, dirs)
		if err != nil {
			return err
		}
		s, err := start(agents...)
		if err != nil {
			return err
		}
		var watchers sync.WaitGroup
		for i := 0; *watching && i < len(dirs) && err == nil; i++ {
			err = watch(ctx, &watchers, dirs[i], agents[i], s.Releases, actor(c)+" (--watch)", notes(command))
		}
		if err == nil {
			greet(command, c, s)
			<-ctx.Done()
		}
		cancel()
		watchers.Wait()
		return errors.Join(err, s.Stop())
	}
	return command
}

func loadAgents(command *cobra.Command, dirs []string) (agents []*skill.Agent, _ error) {
	for _, dir := range dirs {
		agent, err := loadAgent(dir, notes(command), true)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(agents, func(other *skill.Agent) bool { return other.Name == agent.Name }); i >= 0 {
			return nil, fmt.Errorf("%s and %s are both the agent %s; give one another name in its agent.yaml", dirs[i], dir, agent.Name)
		}
		agents = append(agents, agent)
	}
	return agents, nil
}

// greet says where the server is. It names the key's place and not the key, since logs travel.
func greet(command *cobra.Command, c *config.Config, s *server.Server) {
	key, broker := config.KeyFile(c.DataDir), s.Bus.Conn.ConnectedAddr()
	if c.AdminKey != "" {
		key = "SKILLBUS_ADMIN_KEY"
	}
	fmt.Fprintf(notes(command), "skillbus is ready on %s and %s; the admin key is in %s\n", s.Site.URL, &url.URL{Scheme: "nats", Host: broker}, key)
	showConsole(command, s)
	if c.BaseURL == "" && c.APIKey == "" {
		fmt.Fprintln(notes(command), "no model is set, so only direct and composed skills answer here; set OPENAI_BASE_URL, OPENAI_API_KEY and SKILLBUS_MODEL")
	}
}
