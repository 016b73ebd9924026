package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/server"
)

// withServer gives use the settings that reach the servers. If the data folder's server has stopped, it runs a private
// one meanwhile, which traces but takes no turns.
func withServer(command *cobra.Command, c *config.Config, traces bool, use func(c *config.Config, private bool) error) error {
	ctx := command.Context()
	for waited := 0; ctx.Err() == nil; waited++ {
		local, running := c.Local()
		_, noFolder := os.Stat(config.Lock(c.DataDir).Path())
		switch {
		case traces && c.ClickHouseDSN == "" && running && local.EngineStarting:
			if waited == 50 {
				fmt.Fprintln(notes(command), "waiting for the server to start ClickHouse")
			}
			time.Sleep(100 * time.Millisecond)
			continue
		case running || noFolder != nil || traces && c.ClickHouseDSN != "" || !traces && c.NATSURL != "":
			return use(c, false)
		}
		err := withPrivateServer(command, c, traces, use)
		if !errors.Is(err, server.ErrBusy) || waited > 60 { // another command's private server ends soon
			return err
		}
	}
	return ctx.Err()
}

func withPrivateServer(command *cobra.Command, c *config.Config, traces bool, use func(*config.Config, bool) error) error {
	options := server.Options{NATS: server.AnyPort, ClickHouse: server.Off, Progress: notes(command), Private: true}
	if traces {
		options.ClickHouse = server.Embedded
	}
	// Another broker's traces belong to that broker's tracers.
	if traces && c.NATSURL == "" {
		options.Workers = []string{"tracer"}
	}
	s, err := server.Start(command.Context(), c, options)
	if err != nil {
		return err
	}
	reach := s.Config
	if traces {
		reach.ClickHouseDSN, err = s.WaitForClickHouse(command.Context())
	}
	if err == nil {
		err = use(&reach, c.NATSURL == "")
	}
	return errors.Join(err, s.Stop())
}

// withBroker connects to the broker, which is a private one if the data folder's server has stopped.
func withBroker(command *cobra.Command, c *config.Config, use func(*bus.Bus) error) error {
	return withServer(command, c, false, func(c *config.Config, _ bool) error { return withRunningBroker(command, c, use) })
}

// withRunningBroker connects to the broker, and starts none.
func withRunningBroker(command *cobra.Command, c *config.Config, use func(*bus.Bus) error) error {
	b, err := daemon.Connect(command.Context(), c, command.CommandPath())
	if err != nil {
		return err
	}
	defer b.Close()
	return use(b)
}
