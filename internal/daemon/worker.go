package daemon

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/worker"
)

// Worker is the program of one worker.
func Worker(name, job string) Program {
	return func(c *config.Config) *cobra.Command {
		command := &cobra.Command{Use: name, Short: "The " + name + " " + job + ". Start any number.", Args: cobra.NoArgs}
		address := command.Flags().String("http", "", "serve /healthz, /readyz and /metrics on this `HOST:PORT`")
		command.RunE = func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			b, err := Connect(ctx, c, name)
			if err != nil {
				return err
			}
			defer b.Close()
			site, err := Listen(ctx, *address)
			if err != nil {
				return err
			}
			defer site.Stop(c.Drain)
			pool, err := worker.Start(b, release.NewStore(b), c, []string{name}, site.Metrics)
			if err != nil {
				return err
			}
			site.Metrics.MustRegister(worker.Lag(b, name))
			site.Ready(b)
			slog.Info("the " + name + " is ready")
			<-ctx.Done()
			return pool.Stop()
		}
		return command
	}
}

// Connect connects to the environment's broker, or else the local server's.
func Connect(ctx context.Context, c *config.Config, name string) (*bus.Bus, error) {
	url, err := c.BrokerURL()
	if err != nil {
		return nil, err
	}
	var options []nats.Option
	if c.NATSCA != "" && c.NATSURL != "" {
		options = append(options, nats.RootCAs(c.NATSCA))
	}
	return bus.Connect(ctx, url, name, c.Retention(), options...)
}
