// Package front puts together what is served over HTTP, for "serve" and for the gateway's own program.
package front

import (
	"log/slog"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/console"
	"skillbus/internal/daemon"
	"skillbus/internal/gateway"
	"skillbus/internal/release"
	"skillbus/internal/worker"
)

// Mount adds the gateway, the console and the lag of every queue to a site.
func Mount(site *daemon.Site, b *bus.Bus, releases *release.Store, c *config.Config, traces console.Traces) error {
	site.Metrics.MustRegister(worker.Lag(b, worker.Names...))
	g, err := gateway.Mount(site, b, releases, c)
	if err == nil {
		console.Mount(site, g, traces)
	}
	return err
}

// Program is cmd/gateway.
func Program(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "gateway", Short: "The gateway serves the HTTP API and the console. Start any number.", Args: cobra.NoArgs}
	address := command.Flags().String("http", "127.0.0.1:8080", "listen on this `HOST:PORT`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		if err := c.NeedAdminKey(); err != nil {
			return err
		}
		b, err := daemon.Connect(ctx, c, "gateway")
		if err != nil {
			return err
		}
		defer b.Close()
		site, err := daemon.Listen(ctx, *address)
		if err != nil {
			return err
		}
		defer site.Stop(c.Drain)
		if err := Mount(site, b, release.NewStore(b), c, c.WarehouseDSN); err != nil {
			return err
		}
		site.Ready(b)
		slog.Info("the gateway is ready on " + site.URL)
		<-ctx.Done()
		return nil
	}
	return command
}
